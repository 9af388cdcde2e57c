"""Spikes, their rates, and pseudopopulations."""
