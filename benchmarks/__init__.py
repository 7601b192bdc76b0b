"""Workloads and peers, defined once, and the suites that time them."""
