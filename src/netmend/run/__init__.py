"""Which slots go to which model: in memory, in blocks, on a cluster or live."""
