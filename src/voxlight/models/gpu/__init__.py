"""The arithmetic of the linear models in PyTorch and Triton. Nothing imports it until a GPU is asked for."""
