"""Judging a fill: ways to hide known cells, a baseline, and the scores. Arrays only."""
