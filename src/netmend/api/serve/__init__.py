"""`netmend serve`: Prometheus series, mended live."""
