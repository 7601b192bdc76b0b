"""The vote table: scoring, explanations, the model file, SQL and drift."""
