"""Redis: keys, expiry, and every change of a job's state, each as one Lua script."""
