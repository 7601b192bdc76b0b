"""The scorecard: a vote table with more bins, fitted points and a few pair terms."""
