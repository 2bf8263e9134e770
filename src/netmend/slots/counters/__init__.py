"""Cumulative counters: noticing them, following their readings, and the increase in a slot."""
