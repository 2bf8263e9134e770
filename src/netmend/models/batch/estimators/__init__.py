"""The estimators whose opinions the blend weighs."""
