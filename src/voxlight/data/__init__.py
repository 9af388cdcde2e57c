"""Patterns, the spaces they live in, and what is said about them."""
