"""Dissimilarities between conditions."""
