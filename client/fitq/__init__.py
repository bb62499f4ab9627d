"""The Python client of fitq."""
