"""One small module for each file format; `sinks.write` chooses among them."""
