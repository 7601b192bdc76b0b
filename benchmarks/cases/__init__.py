"""The timed comparisons, a module for each group."""
