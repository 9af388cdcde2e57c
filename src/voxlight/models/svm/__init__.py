"""The linear support vector machine, and its three solvers."""
