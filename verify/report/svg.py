"""Plots as small inline SVG. The same plot always gives the same text."""

import html
import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any
from xml.etree import ElementTree

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator

from verify.report.model import Plot, shown

# Colours that stay apart for colour-blind readers.
_COLOURS = ("#0b5fa5", "#c8501e", "#1b8a6b", "#8a5aa8", "#b58900", "#555555")
_DASHES = ("-", "--", "-.", ":")
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "boundcheck",
    "text.parse_math": False,
    "font.family": "STIXGeneral",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "lines.linewidth": 1.2,
    "lines.markersize": 3,
    "lines.markeredgewidth": 0,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}
# An axis is logarithmic if its values span this factor.
_SPAN = 30
_LABEL = 24
_KEPT = ("d", "x", "y", "id", "style", "transform", "href")
_IDLE_STYLE = re.compile(r"(font[\w-]*|stroke-line\w+|stroke-dashoffset): [^;]*;? ?")


def draw(plot: Plot, name: str) -> str:
    """`name` keeps the ids of this plot apart from those of others on its page."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser sets the text, so it does not matter which letters matplotlib's font lacks.
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(3.4, 2.3))
        _fill(figure.add_axes((0.17, 0.17, 0.8, 0.72)), plot)
        output = io.StringIO()
        figure.savefig(output, format="svg", transparent=True)
    root = ElementTree.fromstring(output.getvalue())
    label = html.escape(shown(f"{plot.y_label} against {plot.x_label}"))
    return f'<svg viewBox="{root.get("viewBox")}" role="img" aria-label="{label}">{"".join(_shapes(root, name))}</svg>'


def _fill(axes: Axes, plot: Plot) -> None:
    xs = [x for series in plot.series for x, _ in series.points]
    ys = [y for series in plot.series for _, y in series.points]
    ys += [] if plot.level is None else [plot.level]
    # Logarithms are taken here, since matplotlib labels its logarithmic axes through mathtext.
    log_x, log_y = (plot.logarithmic and min(v) > 0 and max(v) > _SPAN * min(v) for v in (xs, ys))
    across, up = (math.log10 if is_log else float for is_log in (log_x, log_y))
    lines = []
    for n, series in enumerate(plot.series):
        lines += axes.plot(
            [across(x) for x, _ in series.points],
            [up(y) for _, y in series.points],
            color=_COLOURS[n % len(_COLOURS)],
            linestyle=_DASHES[n % len(_DASHES)] if series.line else "none",
            marker="o" if series.dots else "",
            clip_on=False,
        )
    guide: dict[str, Any] = {"color": "#999999", "linewidth": 0.6, "clip_on": False, "zorder": 0}
    if plot.level is not None:
        axes.axhline(up(plot.level), **guide)
    if plot.mark is not None:
        axes.axvline(across(plot.mark), **guide)
    _ticks(axes.xaxis, log_x, xs)
    _ticks(axes.yaxis, log_y, ys)
    axes.set_xlabel(_label(plot.x_label), labelpad=2)
    axes.set_ylabel(_label(plot.y_label), labelpad=2)
    if any(series.label for series in plot.series):
        axes.legend(
            lines,
            [_label(series.label) for series in plot.series],
            loc="lower center",
            bbox_to_anchor=(0.5, 0.97),
            ncols=len(lines),
            frameon=False,
            columnspacing=0.9,
            handlelength=1.6,
            handletextpad=0.3,
        )


def _ticks(axis: Axis, is_log: bool, values: Sequence[float]) -> None:
    is_whole = is_log or all(isinstance(value, int) for value in values)
    low, high = axis.get_view_interval()
    ticks = MaxNLocator(5, integer=is_whole, steps=[1, 2, 5, 10], min_n_ticks=1).tick_values(low, high)
    inside = [float(tick) for tick in ticks if low <= tick <= high]
    # As many digits as it takes to tell the ticks apart.
    digits = next((n for n in range(4, 17) if len({f"{tick:.{n}g}" for tick in inside}) == len(inside)), 17)

    def written(tick: float, _: int) -> str:
        number = f"1e{tick:.0f}" if is_log and abs(tick) > 3 else f"{10**tick if is_log else tick:.{digits}g}"
        return re.sub(r"e\+?(-?)0*", r"e\1", number).replace("-", "−")

    axis.set_major_locator(FixedLocator(inside))
    axis.set_major_formatter(FuncFormatter(written))


def _label(words: str) -> str:
    line = shown(words)
    return line if len(line) <= _LABEL else line[: _LABEL - 1] + "…"


def _shapes(parent: ElementTree.Element, name: str) -> Iterator[str]:
    """The drawing without matplotlib's groups, metadata, global style sheet and spare digits."""
    for element in parent:
        tag = element.tag.rpartition("}")[2]
        given = {key.rpartition("}")[2]: value for key, value in element.items()}
        if tag == "g":
            yield from _shapes(element, name)
        elif tag == "defs" and (markers := "".join(_shapes(element, name))):
            yield f"<defs>{markers}</defs>"
        elif tag in ("path", "use", "text") and given.get("style") != "fill: none":
            written = "".join(
                f' {key}="{html.escape(short)}"'
                for key in _KEPT
                if key in given and (short := _shortened(key, given[key], name))
            )
            yield f"<{tag}{written}>{html.escape(element.text or '')}</{tag}>"


def _shortened(key: str, value: str, name: str) -> str:
    if key in ("id", "href"):
        return f"{value}-{name}"
    if key == "style":
        return _IDLE_STYLE.sub("", value).replace(" ", "")
    if value.startswith("rotate(-0 "):
        return ""
    rounded = re.sub(r"\d+\.\d+", lambda number: f"{round(float(number[0]), 1):g}", value)
    return re.sub(r"\s*([A-Z])\s*", r"\1", " ".join(rounded.split()))
