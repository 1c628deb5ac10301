"""Combination of several markers into one score, and its cross-validation."""
