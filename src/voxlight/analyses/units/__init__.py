"""The analyses of single units, beside voxels."""

HOMES: dict[str, str] = {}
