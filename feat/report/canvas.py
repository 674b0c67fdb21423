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

BLUE, ORANGE, GREY = "#2166ac", "#d95f02", "#8a929c"
LABEL_LENGTH = 28
SIZE = (4.4, 3.1)
MARGINS = (0.17, 0.17, 0.79, 0.77)  # fixed, since measuring the labels doubles the cost of a plot

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # the browser draws the text, and has fonts for every script
    "svg.hashsalt": "feat",  # the same plot gives the same bytes
    "text.parse_math": False,  # a column may be called $ per kg
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.formatter.limits": (-3, 5),
    "axes.formatter.offset_threshold": 6,  # so that years are written out
    "legend.frameon": False,
    "legend.fontsize": 9,
}


class Plot(NamedTuple):
    image: str  # a data URI
    title: str
    caption: str


@contextmanager
def plot_style() -> Iterator[None]:
    """Our style over matplotlib's defaults, whatever the user's own settings are."""
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    with matplotlib.rc_context(defaults | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def new_axes(
    x: str = "",
    y: str = "",
    size: tuple[float, float] = SIZE,
    box: tuple[float, float, float, float] = MARGINS,
) -> Axes:
    axes = Figure(figsize=size).add_axes(box)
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


def finish(axes: Axes, title: str, caption: str) -> Plot:
    image = io.BytesIO()
    figure: Any = axes.figure
    figure.savefig(image, format="svg", dpi=130, metadata={"Date": None, "Creator": None})
    return Plot("data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode(), title, caption)
