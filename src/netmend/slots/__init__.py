"""The network's rules, once for every path: labels, time grid, counters, lifespans and sums."""
