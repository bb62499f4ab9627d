"""Celery: claim a job, run the core, finish; leases and recovery."""
