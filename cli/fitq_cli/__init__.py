"""The `fitq` command, which starts and supervises the other parts."""
