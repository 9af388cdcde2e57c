"""The demos. Each is a study file, and a module that simulates its data and compares its results with the truth."""
