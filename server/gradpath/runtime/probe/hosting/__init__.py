"""What each process of a launched run needs around the probe: its orders, channel, device, limits and end."""
