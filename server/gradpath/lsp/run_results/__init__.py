"""The results of runs, kept for the editor and moved along with later edits."""
