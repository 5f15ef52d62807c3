"""Fonts for users' words, in any script. It needs matplotlib, which brings DejaVu Sans."""

import contextlib
import functools
import itertools
import unicodedata
import warnings

from matplotlib import font_manager


def runs(text: str) -> list[tuple[str, str]]:
    """The text in stretches, each with the file of a font that can draw it.

    A letter that no installed font has is spelt as its code point.
    """
    words = ["".join(group) for _, group in itertools.groupby(text, str.isalpha)]
    pieces = [piece for word in words for piece in ([word] if _font_for(word) else word)]
    if lacking := [piece for piece in pieces if not _font_for(piece)]:
        warnings.warn(
            f"no installed font has {lacking[0]!r}; on Debian or Ubuntu, run: "
            "sudo apt install fonts-noto-core fonts-noto-cjk",
            stacklevel=1,
        )
    drawn: list[tuple[str, str]] = []
    for piece in (f"\\u{ord(piece):04x}" if piece in lacking else piece for piece in pieces):
        if drawn and _has(drawn[-1][0], piece):
            drawn[-1] = drawn[-1][0], drawn[-1][1] + piece
        else:
            drawn.append((_font_for(piece), piece))
    return drawn


@functools.lru_cache(maxsize=4096)
def _font_for(text: str) -> str:
    """DejaVu Sans if it will do, or else the first of the system's fonts that will, or ''."""
    if _has(usual := font_manager.findfont("DejaVu Sans"), text):
        return str(usual)
    plainest_first = sorted(font_manager.findSystemFonts(), key=lambda file: (len(file), file))
    return next((file for file in plainest_first if _has(file, text)), "")


def _has(file: str, text: str) -> bool:
    with contextlib.suppress(OSError, RuntimeError):  # FreeType can't open every font
        font = font_manager.get_font(file)
        return all(font.get_char_index(ord(c)) or unicodedata.category(c) == "Cf" for c in text)
    return False
