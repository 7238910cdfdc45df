"""Every chart is made here, and matplotlib is imported only when one is drawn.

A chart of learning curves is a row of panels: the whole of each curve, a close-up of the later part
if that would otherwise be flat, and the final values in rank order, which serve as the legend.
"""

import contextlib
import dataclasses
import io
import os
import sys
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ohhell_env.engine import Doubles
from ohhell_env.errors import OhHellError, printable
from ohhell_env.files import PathLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

# Where Pillow takes the signature that Matplotlib itself puts only in the first three.
_SIGNED_IN = dict(jpg="comment", jpeg="comment", webp="xmp", tif="software", tiff="software")  # noqa: C408
FORMATS = ("png", "svg", "pdf", *_SIGNED_IN)
# No text is read as a formula, and a PDF has no Type 3 fonts, which many venues reject.
_SETTINGS: Any = {"text.parse_math": False, "text.usetex": False, "pdf.fonttype": 42}
_SETTINGS |= {"axes.titlelocation": "left", "axes.titlesize": "medium"}
_LINES = ("o", "-"), ("s", "--"), ("^", ":")
_LOOKS = [{"color": f"C{n}", "marker": m, "ls": line} for m, line in _LINES for n in range(10)]
_MOST_BANDS = 4  # more would hide each other
_EARLY = 0.15  # the share of a run that the close-up may leave out
_LABEL_WIDTH = 40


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

    `names` are the user's words in it, which may need other fonts.
    """
    _import_matplotlib()
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    file, kind = io.BytesIO(), picture_format(path)
    signed: Any = {"pil_kwargs": {_SIGNED_IN[kind]: b"Matplotlib"}} if kind in _SIGNED_IN else {}
    with rc_context(_SETTINGS | {"font.family": _fonts("".join(map(printable, names)))}):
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


@dataclasses.dataclass(frozen=True, eq=False)
class Curve:
    name: str
    x: Doubles
    y: Doubles
    ci95: Doubles  # half-widths, which are not finite where there is no interval
    details: Mapping[str, Doubles] = dataclasses.field(default_factory=dict)  # by title


@dataclasses.dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    curves: Sequence[Curve]  # each with at least one point
    references: Mapping[str, float] = dataclasses.field(default_factory=dict)  # level lines
    is_error: bool = False  # it falls towards zero, so its scale is logarithmic


def curves_picture(charts: Sequence[Chart], path: PathLike) -> bytes:
    """The charts one above another, as the contents for a file called `path`."""
    rows = list(map(_Row, charts))
    heights = [row.height for row in rows]

    def draw(figure: "Figure") -> None:
        parts = figure.subfigures(len(rows), squeeze=False, height_ratios=heights)[:, 0]
        for row, part in zip(rows, parts, strict=True):
            row.draw(part)

    names = [text for c in charts for text in (c.title, c.y_label, *(e.name for e in c.curves))]
    return picture(draw, (max(6.5, *(row.width for row in rows)), sum(heights)), path, names)


class _Row:
    """A chart's layout in inches, and its drawing."""

    def __init__(self, chart: Chart) -> None:
        self.chart, curves = chart, chart.curves
        ranked = sorted(curves, key=lambda curve: curve.y[-1] * (1 if chart.is_error else -1))
        self.names = {curve: label(curve.name, _LABEL_WIDTH) for curve in ranked[: len(_LOOKS)]}
        # Past the number that can be told apart, the worst are grey.
        looks, thin = iter(_LOOKS), {"linewidth": 1.5 if len(curves) <= 10 else 0.8, "ms": 3}
        grey = {"color": "0.85", "zorder": 1}
        self.styles = {c: (next(looks) if c in self.names else grey) | thin for c in curves}
        self.details = list(dict.fromkeys(title for curve in curves for title in curve.details))
        late = [np.array([c.y, c.ci95])[:, c.x >= _EARLY * c.x[-1]] for c in curves]
        self.late, self.halves = np.nan_to_num(np.hstack(late), posinf=0)
        # What the whole panel spans. A reference far below every error would only flatten them.
        values = np.concatenate([curve.y for curve in curves])
        levels = [each for each in chart.references.values() if each > values.min() / 10]
        self.span = np.append(values, levels if chart.is_error else 0)
        scale = (lambda y: np.log(y.clip(1e-6))) if chart.is_error else np.asarray
        is_flat = 0 < np.ptp(scale(self.late)) < np.ptp(scale(self.span)) / 3
        self.panels = {"whole run": 3.6, "close-up": 4.4} if is_flat else {"": 5.6}
        self.panels |= {"details": 2.4} if self.details else {}
        self.panels |= {"last point": 2.2} if any(self.names.values()) else {}
        longest = max(len(curve.name) for curve in curves)
        self.width = sum(self.panels.values()) + 0.075 * min(longest, _LABEL_WIDTH)
        lines = max(name.count("\n") + 1 for name in self.names.values())
        self.height = max(3.9, 1.4 + 0.19 * lines * len(self.names))

    def draw(self, figure: "SubFigure") -> None:
        from matplotlib.ticker import EngFormatter

        rows = self.details or [""]
        mosaic: Any = [[row if name == "details" else name for name in self.panels] for row in rows]
        figure.suptitle(label(self.chart.title, 100), fontsize="large")
        panels = figure.subplot_mosaic(mosaic, width_ratios=[*self.panels.values()])
        for name, axes in panels.items():
            axes.grid(alpha=0.3)
            axes.set_title(name)
            if name == "last point":
                self._draw_ranking(axes)
                continue
            for curve, style in self.styles.items():
                if name in curve.details:
                    axes.plot(curve.x, curve.details[name], **style)
            if name not in self.details:
                self._draw_curves(axes, name)
            axes.set_xlabel("" if name in self.details[:-1] else self.chart.x_label)
            is_long = axes.get_xlim()[1] > 1000
            axes.xaxis.set_major_formatter(EngFormatter(sep="") if is_long else "{x:g}")

    def _draw_curves(self, axes: "Axes", panel: str) -> None:
        chart, levels = self.chart, [*self.chart.references.values()]
        has_bands = len(chart.curves) <= _MOST_BANDS
        for curve, style in self.styles.items():
            axes.plot(curve.x, curve.y, **style)
            if has_bands:
                band = curve.y - curve.ci95, curve.y + curve.ci95
                axes.fill_between(curve.x, *band, color=style["color"], alpha=0.15, linewidth=0)
        for level in levels + [0] * (not chart.is_error):
            axes.axhline(level, color="grey", linewidth=0.8)
        if panel == "close-up":
            spread = np.ptp(self.late)
            room = np.clip(np.median(self.halves) * 1.1 * has_bands, spread / 12, spread)
            shown = self.late if chart.is_error else np.append(self.late, levels)
            low, high = shown.min() - room, shown.max() + room
            axes.set_ylim(max(low, 0) if chart.is_error else low, high)
            return
        axes.set_ylabel(label(chart.y_label, 45))
        axes.margins(y=0.08)  # room for the highest reference's name
        for name, level in chart.references.items():
            text = axes.text(0.02, level, name, va="bottom", size="small", alpha=0.6, clip_on=True)
            text.set(transform=axes.get_yaxis_transform(), in_layout=False)  # it may be out of view
        if chart.is_error and self.span.any():
            axes.set(yscale="log", ylim=(self.span[self.span > 0].min() / 2, self.span.max() * 2))
            axes.yaxis.set(major_formatter="{x:g}", minor_formatter="")
        x = np.concatenate([curve.x for curve in chart.curves])
        if panel and x.any() and (first := x[x > 0].min()) < x.max() / 50:  # spread early reports
            axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(first) + 0.5), linscale=0.5)
            axes.set_xlim(0, x.max() * 1.2)
            axes.set_title("whole run, on a log scale")

    def _draw_ranking(self, axes: "Axes") -> None:
        for place, curve in enumerate(self.names):
            ends = curve.y[-1] + np.nan_to_num(curve.ci95[-1], posinf=0) * np.array([-1, 0, 1])
            axes.plot(ends, [place] * 3, markevery=[1], **self.styles[curve] | {"ms": 6})
        axes.set_yticks(range(named := len(self.names)), list(self.names.values()))
        axes.tick_params("y", labelsize="small", left=False, labelleft=False, labelright=True)
        axes.set_ylim(named - 0.5, -0.5)
        if named < len(self.styles):
            axes.set_title(f"last point, best {named} of {len(self.styles)}")
