"""One small module for each file format; `read` chooses among them."""
