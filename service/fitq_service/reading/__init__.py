"""Turning an upload into a table. What cannot be read for certain is refused, never guessed."""
