"""Bilinear logistic regression."""
