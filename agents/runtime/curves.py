"""Draws learning curves, for `train`, `plot` and `benchmark`.

A chart is a row of panels: the whole of each curve, a close-up of the later part if that would
otherwise be flat, and the final values in rank order, which serve as the legend.
"""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ohhell_agents.runtime.pictures import label, picture
from ohhell_env.io.files import PathLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

_LINES = (("o", "-"), ("s", "--"), ("^", ":"))  # each in ten colours
_MOST_NAMED, _MOST_BANDS = 10 * len(_LINES), 4
_EARLY = 0.15  # the share of a run that the close-up may leave out
_LABEL_WIDTH = 40


@dataclasses.dataclass(frozen=True)
class Curve:
    name: str
    x: NDArray[np.float64]
    y: NDArray[np.float64]
    ci95: NDArray[np.float64]  # half-widths, which are not finite where there is no interval
    details: Mapping[str, NDArray[np.float64]] = dataclasses.field(default_factory=dict)  # by title


@dataclasses.dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    curves: Sequence[Curve]
    references: Mapping[str, float] = dataclasses.field(default_factory=dict)  # level lines
    is_error: bool = False  # it falls towards zero, so its scale is logarithmic


def curves_picture(charts: Sequence[Chart], path: PathLike) -> bytes:
    """The charts one above another, as the contents for a file called `path`."""
    charts = [dataclasses.replace(c, curves=[e for e in c.curves if len(e.x)]) for c in charts]
    heights = [max(3.9, 1.4 + 0.19 * sum(_ranking_lines(chart))) for chart in charts]
    width = max(sum(_panels(chart).values()) + _room_for_names(chart) for chart in charts)

    def draw(figure: "Figure") -> None:
        rows = figure.subfigures(len(charts), squeeze=False, height_ratios=heights)[:, 0]
        for row, chart in zip(rows, charts, strict=True):
            _draw_chart(row, chart)

    names = [text for c in charts for text in (c.title, c.y_label, *(e.name for e in c.curves))]
    return picture(draw, (max(width, 6.5), sum(heights)), path, names)


def _panels(chart: Chart) -> dict[str, float]:
    """Those that the chart needs, and their widths in inches."""
    panels = {"whole": 5.6}
    if chart.curves:
        scale = (lambda y: np.log(y.clip(1e-6))) if chart.is_error else np.asarray
        if 0 < np.ptp(scale(_late(chart)[0])) < np.ptp(scale(_in_view(chart))) / 3:
            panels = {"whole": 3.6, "close-up": 4.4}
    if any(curve.details for curve in chart.curves):
        panels["details"] = 2.4
    if _ranking_lines(chart):
        panels["ranking"] = 2.2
    return panels


def _late(chart: Chart) -> NDArray[np.float64]:
    """The values and the half-widths of the curves' later parts."""
    parts = [np.array([c.y, c.ci95])[:, c.x >= _EARLY * c.x[-1]] for c in chart.curves]
    return np.asarray(np.nan_to_num(np.concatenate(parts, axis=1), posinf=0))


def _in_view(chart: Chart) -> NDArray[np.float64]:
    """What the whole panel spans. A reference far below every error would only flatten them."""
    values = np.concatenate([[], *(curve.y for curve in chart.curves)])
    if not chart.is_error:
        return np.append(values, 0)
    least = values.min(initial=np.inf) / 10
    return np.append(values, [level for level in chart.references.values() if level > least])


def _ranked(chart: Chart) -> list[Curve]:
    return sorted(chart.curves, key=lambda curve: curve.y[-1] * (1 if chart.is_error else -1))


def _ranking_lines(chart: Chart) -> list[int]:
    """How many lines each row of the ranking takes. A lone curve without a name needs none."""
    named = [curve for curve in _ranked(chart)[:_MOST_NAMED] if curve.name]
    lines = max((label(curve.name, _LABEL_WIDTH).count("\n") + 1 for curve in named), default=0)
    return [lines] * len(named)


def _room_for_names(chart: Chart) -> float:
    return 0.075 * min(max((len(curve.name) for curve in chart.curves), default=0), _LABEL_WIDTH)


def _draw_chart(figure: "SubFigure", chart: Chart) -> None:
    from matplotlib.ticker import EngFormatter

    panels = _panels(chart)
    details = list(dict.fromkeys(title for curve in chart.curves for title in curve.details))
    mosaic: Any = [[row if name == "details" else name for name in panels] for row in details]
    axes = figure.subplot_mosaic(mosaic or [list(panels)], width_ratios=list(panels.values()))
    figure.suptitle(label(chart.title, 100), fontsize="large")
    styles = _styles(chart)
    for name, panel in axes.items():
        panel.grid(alpha=0.3)
        if name == "ranking":
            _draw_ranking(panel, chart, styles)
            continue
        if name in details:
            for curve, style in zip(chart.curves, styles, strict=True):
                if name in curve.details:
                    panel.plot(curve.x, curve.details[name], **style)
            panel.set_title(name, loc="left", fontsize="medium")
        else:
            _draw_curves(panel, chart, styles, name == "close-up", "close-up" in panels)
        panel.set_xlabel("" if name in details[:-1] else chart.x_label)
        panel.xaxis.set_major_formatter(
            EngFormatter(sep="") if panel.get_xlim()[1] > 1000 else "{x:g}"
        )


def _styles(chart: Chart) -> list[dict[str, Any]]:
    """For each curve. Past the number that can be told apart, the worst are grey."""
    named = {id(curve) for curve in _ranked(chart)[:_MOST_NAMED]}
    looks = (
        {"color": f"C{colour}", "marker": marker, "linestyle": line}
        for (marker, line), colour in itertools.product(_LINES, range(10))
    )
    sizes = {"linewidth": 1.5, "markersize": 3} if len(named) <= 10 else {"linewidth": 0.8}
    return [
        {"markersize": 2} | sizes | (next(looks) if id(curve) in named else {"color": "0.85"})
        for curve in chart.curves
    ]


def _draw_curves(
    axes: "Axes", chart: Chart, styles: Sequence[dict[str, Any]], close_up: bool, paired: bool
) -> None:
    from matplotlib.ticker import NullFormatter

    has_bands = len(chart.curves) <= _MOST_BANDS  # more would hide each other
    for curve, style in zip(chart.curves, styles, strict=True):
        axes.plot(curve.x, curve.y, zorder=2 + ("marker" in style), **style)
        if has_bands:
            band = curve.y - curve.ci95, curve.y + curve.ci95
            axes.fill_between(curve.x, *band, color=style["color"], alpha=0.15, linewidth=0)
    if not chart.is_error:
        axes.axhline(0, color="grey", linewidth=0.8)
    for name, level in chart.references.items():
        axes.axhline(level, color="grey", linewidth=0.8)
        if not close_up:
            text = axes.text(0.02, level, name, va="bottom", size="small", alpha=0.6, clip_on=True)
            text.set(transform=axes.get_yaxis_transform(), in_layout=False)  # it may be out of view
    if close_up:
        late, halves = _late(chart)
        room = np.clip(np.median(halves) * 1.1 * has_bands, np.ptp(late) / 12, np.ptp(late))
        shown = late if chart.is_error else np.append(late, [*chart.references.values()])
        low, high = shown.min() - room, shown.max() + room
        axes.set_ylim(max(low, 0) if chart.is_error else low, high)
        axes.set_title("close-up", loc="left", fontsize="medium")
        return
    axes.set_ylabel(label(chart.y_label, 45))
    if chart.references and not chart.is_error:  # with room for the highest one's name
        low, high = axes.get_ylim()
        axes.set_ylim(low, max(high, max(chart.references.values()) + (high - low) / 12))
    axes.set_title("whole run" * paired, loc="left", fontsize="medium")
    if chart.is_error and (levels := _in_view(chart)).any():
        axes.set_yscale("log")
        axes.set_ylim(levels[levels > 0].min() / 2, levels.max() * 2)
        axes.yaxis.set(major_formatter="{x:g}", minor_formatter=NullFormatter())
    x = np.concatenate([[0], *(curve.x for curve in chart.curves)])
    if paired and x.any() and (first := x[x > 0].min()) < x.max() / 50:  # spread the early reports
        axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(first) + 0.5), linscale=0.5)
        axes.set_xlim(0, x.max() * 1.2)
        axes.set_title("whole run, on a log scale", loc="left", fontsize="medium")


def _draw_ranking(axes: "Axes", chart: Chart, styles: Sequence[dict[str, Any]]) -> None:
    style_of = {id(curve): style for curve, style in zip(chart.curves, styles, strict=True)}
    named = _ranked(chart)[:_MOST_NAMED]
    for place, curve in enumerate(named):
        style, half = style_of[id(curve)], np.nan_to_num(curve.ci95[-1], posinf=0)
        ends = curve.y[-1] + half * np.array([-1, 0, 1])
        (line,) = axes.plot(ends, [place] * 3, markevery=[1], **style)
        line.set_markersize(6)
    axes.set_yticks(range(len(named)), [label(curve.name, _LABEL_WIDTH) for curve in named])
    axes.tick_params("y", labelsize="small", left=False, labelleft=False, labelright=True)
    axes.set_ylim(len(named) - 0.5, -0.5)
    best = f", best {len(named)} of {len(chart.curves)}" * (len(named) < len(chart.curves))
    axes.set_title(f"last point{best}", loc="left", fontsize="medium")
