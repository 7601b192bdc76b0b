"""The class membership-based classifier, and its fit on a GPU."""
