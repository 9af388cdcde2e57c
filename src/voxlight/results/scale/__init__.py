"""The results for the spatial scale of a signal."""
