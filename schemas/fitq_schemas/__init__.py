"""The contract: requests, results, problems and settings."""

from importlib.metadata import version

VERSION = version("fitq")
