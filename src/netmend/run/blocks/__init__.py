"""Data past memory, worked on a stretch of time at once, on this machine or on a cluster."""
