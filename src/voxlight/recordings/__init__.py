"""Recordings before they become patterns."""
