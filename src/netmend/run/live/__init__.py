"""A stream with labels: series by name, slots by time, and each form that a slot takes."""
