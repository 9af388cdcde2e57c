"""Evaluation of a measure on feature sets × labelings, tile by tile."""
