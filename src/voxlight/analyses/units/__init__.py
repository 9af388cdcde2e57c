"""The analyses of single units, beside voxels."""
