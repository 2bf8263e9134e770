"""Totals as users have them, matched to the data's series and slots."""
