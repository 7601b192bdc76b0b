"""Folds, metrics, thresholds and leak checks."""
