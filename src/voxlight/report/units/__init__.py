"""Figures and sections about units, beside voxels."""
