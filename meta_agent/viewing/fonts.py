"""Fonts for users' words, in any script. It needs matplotlib, which brings DejaVu Sans."""

import contextlib
import functools
import unicodedata
import warnings

from matplotlib import font_manager


def runs(text: str) -> list[tuple[str, str]]:
    """The text in stretches, each with the file of a font that can draw it.

    A letter that no installed font has is spelt as its code point.
    """
    drawn: list[tuple[str, str]] = [(font_manager.findfont("DejaVu Sans"), "")]
    for letter in text:
        if not (font := drawn[-1][0] if _has(drawn[-1][0], letter) else _font_for(letter)):
            advice = "on Debian or Ubuntu, run: sudo apt install fonts-noto-core fonts-noto-cjk"
            warnings.warn(f"no installed font has some of the letters; {advice}", stacklevel=1)
            font, letter = drawn[0][0], f"\\u{ord(letter):04x}"
        begun = drawn.pop()[1] if font == drawn[-1][0] else ""
        drawn.append((font, begun + letter))
    return drawn


@functools.cache
def _font_for(letter: str) -> str:
    """DejaVu Sans if it will do, or else the plainest of the system's fonts that will, or ''."""
    installed = sorted(font_manager.findSystemFonts(), key=lambda file: (len(file), file))
    files = font_manager.findfont("DejaVu Sans"), *installed
    return next((file for file in files if _has(file, letter)), "")


def _has(file: str, letter: str) -> bool:
    with contextlib.suppress(OSError, RuntimeError):  # FreeType can't open every font
        is_unseen = unicodedata.category(letter) == "Cf"
        return is_unseen or bool(font_manager.get_font(file).get_char_index(ord(letter)))
    return False
