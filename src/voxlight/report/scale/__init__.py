"""The figures and tables of the analyses of spatial scale."""
