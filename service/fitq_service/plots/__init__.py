"""Plots, drawn from what a job kept. Only helper processes import the modules here: matplotlib is slow and large."""

from fitq_core.packing import unpack
from fitq_schemas.settings import Settings


def image(kept: list[bytes], name: str, image_format: str, _: Settings) -> bytes:
    from fitq_service.plots.drawing import draw

    return draw(unpack(kept) if kept else {}, name, image_format)
