"""Mergeable statistics of training rows, which threads, streams, folds and Spark share."""
