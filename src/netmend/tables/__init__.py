"""Tables and labelled arrays in and out: column roles, the time grid, counters."""
