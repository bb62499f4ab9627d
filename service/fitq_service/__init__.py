"""FastAPI: routes, reading uploads, and errors as callers see them."""
