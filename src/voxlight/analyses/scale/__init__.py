"""The analyses of the spatial scale of a signal."""
