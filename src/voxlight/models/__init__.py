"""Classifiers that fit many feature sets and labelings at once. Arrays only."""
