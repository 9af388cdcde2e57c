"""Inference across subjects."""
