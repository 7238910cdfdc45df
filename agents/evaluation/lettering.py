"""Users' names in matplotlib pictures, in any script."""

import contextlib
import textwrap
import warnings
from collections.abc import Sequence, Set

from matplotlib.font_manager import FontProperties, findfont, findSystemFonts, get_font

from ohhell_env.errors import printable, quoted


def lettering(names: Sequence[str], width: int = 60) -> tuple[list[str], FontProperties]:
    """Labels that show `names` as typed, in lines of up to `width`, and the font to draw them in.

    Letters that no installed font has are spelled out, with a warning, in place of boxes.
    """
    texts = [printable(name) for name in names]
    font, missing = _best_font(set("".join(texts)))
    if missing:
        warnings.warn(
            f"no installed font has {quoted(''.join(sorted(missing)))}, so the picture spells "
            "those letters out; for Chinese or Japanese, install Noto Sans CJK",
            stacklevel=2,
        )
    escapes = {ord(letter): ascii(letter)[1:-1] for letter in missing}
    lines = (textwrap.fill(text.translate(escapes), width) for text in texts)
    return [line.replace("$", r"\$") for line in lines], font


def _best_font(letters: Set[str]) -> tuple[FontProperties, set[str]]:
    """The default font, or else the installed one that lacks the fewest of `letters`."""
    best = FontProperties()
    missing = _lacking(findfont(best), letters)
    # A family's plain face tends to have the shortest name, or to be called regular.
    paths = findSystemFonts() if missing else []
    for path in sorted(paths, key=lambda path: ("regular" not in path.lower(), len(path), path)):
        # macOS's LastResort has a box for every letter, and FreeType cannot scale some fonts.
        with contextlib.suppress(OSError, RuntimeError):
            if "LastResort" not in path and len(lacking := _lacking(path, letters)) < len(missing):
                best, missing = FontProperties(fname=path), lacking
        if not missing:
            break
    return best, missing


def _lacking(path: str, letters: Set[str]) -> set[str]:
    font = get_font(path)
    return {letter for letter in letters if not font.get_char_index(ord(letter))}
