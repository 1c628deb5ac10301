"""Plots. Each function draws on the matplotlib axes that it is passed."""
