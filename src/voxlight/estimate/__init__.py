"""Cleaning of time series, and trial estimates. Arrays only."""
