"""Readers of spike files. They give tables and arrays."""
