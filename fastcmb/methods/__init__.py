"""The other four published methods, as scikit-learn estimators over raw tables."""
