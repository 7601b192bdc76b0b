"""CUDA kernels. Nothing imports this package until a GPU is asked for."""
