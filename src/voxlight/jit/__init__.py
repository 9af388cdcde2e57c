"""Compilation of kernels, and the vector arithmetic they are written in."""
