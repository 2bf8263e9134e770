"""One small module for each file format; `read` and `write` choose among them."""
