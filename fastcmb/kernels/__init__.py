"""Numba kernels and the thread pool: addresses and arrays in, arrays out."""
