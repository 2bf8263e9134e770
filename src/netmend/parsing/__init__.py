"""Text and table columns as numbers, times and labels."""
