"""A matplotlib figure as an image that a page can carry. pyplot and its global state are never touched."""

import base64
import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from feat.backends.cache import cache_folder

# Under a read-only home matplotlib warns as it is imported, and lists the fonts again in every process.
if not os.access(os.path.expanduser("~"), os.W_OK):
    os.environ.setdefault("MPLCONFIGDIR", str(cache_folder() / "matplotlib"))

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter

from feat.report.numbers import readable

BLUE, ORANGE, GREY = "#2166ac", "#d95f02", "#8a929c"
LABEL_LENGTH = 28
SIZE = (4.4, 3.1)
LETTER, LINE = 0.085, 0.17  # in inches. Margins are reckoned from them, as measuring doubles a plot's cost

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # the browser draws the text, and has fonts for every script
    "svg.hashsalt": "feat",  # the same plot gives the same bytes
    "text.parse_math": False,  # a column may be called $ per kg
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "legend.frameon": False,
    "legend.fontsize": 9,
}


class Plot(NamedTuple):
    image: str  # a data URI
    title: str
    caption: str


class _WrittenOut(Formatter):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return readable(x, 12)

    def format_ticks(self, values: list[float]) -> list[str]:
        """The tick at 0 can be off by a rounding error."""
        return [self(value * (abs(value) > 1e-9 * (max(values) - min(values)))) for value in values]


@contextmanager
def plot_style() -> Iterator[None]:
    """Our style over matplotlib's defaults, whatever the user's own settings are."""
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    with matplotlib.rc_context(defaults | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def new_axes(x: str, y: str, size: tuple[float, float] = SIZE) -> Axes:
    axes = Figure(figsize=size).add_axes((0, 0, 1, 1))
    axes.xaxis.set_major_formatter(_WrittenOut())
    axes.yaxis.set_major_formatter(_WrittenOut())
    axes.set(xlabel=label(x, 44), ylabel=label(y))
    axes.locator_params(nbins=4)
    return axes


def label(text: object, length: int = LABEL_LENGTH) -> str:
    """Short enough for a plot, and free of the control characters that XML forbids."""
    plain = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return plain if len(plain) <= length else plain[: length - 1] + "…"


def dots(axes: Axes, x: Any, y: Any) -> None:
    """As one bitmap: thousands of vector dots would make the page large and slow."""
    alpha = 0.6 if len(x) < 400 else 0.3
    axes.plot(x, y, "o", color=BLUE, markersize=3.5, markeredgewidth=0, alpha=alpha, rasterized=True)


def diagonal(axes: Axes, low: float, high: float) -> None:
    axes.plot([low, high], [low, high], color=GREY, linestyle="--", linewidth=1)


def finish(axes: Axes, title: str, caption: str) -> Plot:
    image = io.BytesIO()
    figure: Any = axes.figure
    width, height = figure.get_size_inches()
    across, up = (
        max(map(len, axis.get_major_formatter().format_ticks(list(axis.get_majorticklocs()))), default=0)
        for axis in (axes.xaxis, axes.yaxis)
    )
    if across > 8:
        axes.locator_params("x", nbins=2)
    left, right, bottom = 2.4 * LINE + LETTER * up, LETTER * (1 + across / 2), 3 * LINE
    axes.set_position(
        (left / width, bottom / height, 1 - (left + right) / width, 1 - (bottom + LINE) / height)
    )
    figure.savefig(image, format="svg", dpi=130, metadata={"Date": None, "Creator": None})
    return Plot("data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode(), title, caption)
