"""Users' text in a matplotlib figure: short enough to fit, and in a font that has it."""

import textwrap
from collections.abc import Iterable

from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager, get_font
from matplotlib.text import Text

FONT = "DejaVu Sans"


def fitted(text: str, width: int, lines: int = 2) -> str:
    """Wrapped, and cut in the middle if too long, since names often differ only at the end."""
    text = "".join(char if char.isprintable() else " " for char in text)
    wrapped = textwrap.wrap(text, width)
    if len(wrapped) > lines:
        wrapped = [*wrapped[: lines - 1], "…" + text[1 - width :]]
    return "\n".join(wrapped)


def choose_fonts(figure: Figure) -> None:
    """Draw each character in a font that has it, or else as its code, never as an empty box."""
    texts = figure.findobj(Text)
    families, missing = _cover("".join(text.get_text() for text in texts))
    codes = {ord(char): f"[{ord(char):04X}]" for char in missing}
    for text in texts:
        text.set_fontfamily(families)
        if missing.intersection(text.get_text()):
            text.set_text(fitted(text.get_text().translate(codes), 36, lines=4))


def _cover(characters: Iterable[str]) -> tuple[list[str], set[str]]:
    """Font families that hold the characters, and the characters that none holds."""
    families = []
    missing = set(characters) - {"\n"}
    # Last Resort claims every character, and draws one placeholder for a whole script.
    fonts = [
        font
        for font in fontManager.ttflist
        if (font.style, font.weight, font.stretch) == ("normal", 400, "normal")
        and not font.name.replace(" ", "").lstrip(".").startswith("LastResort")
    ]
    for font in sorted(fonts, key=lambda font: (font.name != FONT, font.name)):
        if not missing:
            break
        face = get_font(font.fname)
        found = {char for char in missing if face.get_char_index(ord(char))}
        if found:
            families.append(font.name)
            missing -= found
    return families, missing
