"""Numba kernels and the thread pool.

Addresses are for Arrow's buffers and the vector loops over them. All else takes shaped arrays.
"""
