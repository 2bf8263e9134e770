"""The default fill: estimators, trial gaps, blend, intervals and suspects. Arrays only."""
