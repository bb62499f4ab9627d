"""Plots, drawn from what a job kept. Only helper processes import this package: matplotlib is slow and large."""
