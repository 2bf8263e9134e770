"""The estimators. Arrays only: no labels, times or files."""
