"""scikit-learn estimators that write a vote table."""
