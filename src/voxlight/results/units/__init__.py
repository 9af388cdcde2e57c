"""The results for single units, beside voxels."""
