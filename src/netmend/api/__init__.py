"""The public functions and classes: labels on, labels off."""
