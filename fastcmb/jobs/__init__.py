"""Whole jobs over files: each is one call, and streams where it can."""
