"""One module for each model kind, named as the kind is."""

from functools import cache
from importlib import import_module
from types import ModuleType


@cache
def kind_module(kind: str) -> ModuleType:
    """It has `fit`, `WARM_UPS` and perhaps `repeat`: see base.py."""
    return import_module(f"{__name__}.{kind}")
