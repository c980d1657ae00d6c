"""Starting the processes of a run on a device, following them, and ending them."""
