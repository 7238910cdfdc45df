"""Every chart is made here, so that no other module imports matplotlib when it runs."""

import contextlib
import io
import os
import sys
import textwrap
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ohhell_env import OhHellError
from ohhell_env.errors import printable
from ohhell_env.io.files import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Where Pillow takes the signature that Matplotlib itself puts only in the first three.
_SIGNED_IN = {
    "jpg": "comment",
    "jpeg": "comment",
    "webp": "xmp",
    "tif": "software",
    "tiff": "software",
}
FORMATS = ("png", "svg", "pdf", *_SIGNED_IN)


def picture_format(path: PathLike) -> str:
    """The format that a file's extension names."""
    if (extension := Path(path).suffix[1:].lower()) not in FORMATS:
        endings = ", ".join(f".{each}" for each in FORMATS)
        raise OhHellError(f"the picture {os.fspath(path)!r} must end in one of {endings}")
    return extension


def picture(
    draw: Callable[["Figure"], None],
    inches: tuple[float, float],
    path: PathLike,
    names: Iterable[str] = (),
) -> bytes:
    """What `draw` puts on a figure, as the contents for a file called `path`.

    No text is read as a formula. `names` are the user's words in it, which may need other fonts.
    """
    _import_matplotlib()
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    file, kind = io.BytesIO(), picture_format(path)
    signed: Any = {"pil_kwargs": {_SIGNED_IN[kind]: b"Matplotlib"}} if kind in _SIGNED_IN else {}
    fonts = _fonts("".join(map(printable, names)))
    with rc_context({"text.parse_math": False, "text.usetex": False, "font.family": fonts}):
        draw(figure := Figure(inches, layout="constrained"))
        figure.savefig(file, format=kind, dpi=120, **signed)
    return file.getvalue()


def label(name: str, width: int = 60) -> str:
    """A user's name in lines of up to `width`."""
    return textwrap.fill(printable(name), width)


def _import_matplotlib() -> None:
    """Its import fails if `MPLBACKEND` names a missing backend, although files need none."""
    if "matplotlib" not in sys.modules and (backend := os.environ.get("MPLBACKEND")):
        del os.environ["MPLBACKEND"]
        try:
            import matplotlib as mpl
        finally:
            os.environ["MPLBACKEND"] = backend
        with contextlib.suppress(ValueError):
            mpl.rcParams["backend"] = backend  # as the import would have, for the user's own plots


def _fonts(text: str) -> list[str]:
    """matplotlib takes each letter from the first family that has it. Many families are slow."""
    from matplotlib import font_manager, rcParams

    usual = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    if all(usual.get_char_index(ord(letter)) for letter in text):
        return list(rcParams["font.family"])
    installed = font_manager.fontManager.ttflist
    regular = {font.name for font in installed if (font.weight, font.style) == (400, "normal")}
    # The Last Resort fonts have a box for every letter.
    return [*rcParams["font.family"], *sorted(regular, key=lambda name: ("Resort" in name, name))]
