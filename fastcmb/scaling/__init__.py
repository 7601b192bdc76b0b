"""Profile fit, score and cross-validation as the rows, threads and features grow."""
