"""Finding installed fonts for the characters that matplotlib's own font lacks, such as Chinese ones."""

from contextlib import suppress

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

# It comes with matplotlib, and has a box for every character.
BOXES = "Last Resort"


def _lacking(path: str, characters: set[str]) -> set[str]:
    with suppress(OSError, RuntimeError):  # matplotlib's list may name a font that is gone or broken
        font = FT2Font(path)
        return {character for character in characters if not font.get_char_index(ord(character))}
    return characters


def add_fallbacks(figure: Figure) -> None:
    texts = figure.findobj(Text)
    lacking = _lacking(findfont(FontProperties()), {character for text in texts for character in text.get_text()})
    families = []
    for font in sorted(fontManager.ttflist, key=lambda font: font.name):
        if lacking and not font.name.startswith(BOXES) and (left := _lacking(font.fname, lacking)) != lacking:
            lacking = left
            families.append(font.name)
    for text in texts if families else ():
        text.set_fontfamily([*text.get_fontfamily(), *families])
