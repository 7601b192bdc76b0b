"""Kernels of the boosted table's fit."""
