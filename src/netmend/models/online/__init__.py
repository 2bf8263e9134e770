"""The online models and their checkpoints. Arrays only."""
