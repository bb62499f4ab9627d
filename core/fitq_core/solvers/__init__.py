"""Numerical kernels on plain arrays. A matrix of data holds one term in each of its rows."""
