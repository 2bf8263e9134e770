"""Prometheus as a source of past data (`source`), and as one that is mended live (`service`)."""
