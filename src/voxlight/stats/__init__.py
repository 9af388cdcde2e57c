"""Inference from permutation scores. Arrays only."""
