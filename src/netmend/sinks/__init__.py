"""Results as tables, files, metrics, a summary and a report."""
