"""Confidence intervals, tests and thresholds, computed from the ranking of the two classes."""
