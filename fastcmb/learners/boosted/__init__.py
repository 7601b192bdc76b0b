"""The boosted table: a scorecard, crosses of its categories, and many small deep terms."""
