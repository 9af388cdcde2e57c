"""A blank figure in the report's style."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from warnings import catch_warnings, filterwarnings

from matplotlib import style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from voxlight.report.figure_tables import tabulate_figure, tabulate_map

PAGE_WIDTH_IN = 9.0
INK, SOFT, GREY, ACCENT = "#1c2430", "#566070", "#b4bcc8", "#c8401e"
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": False,  # users' names stay text, so a log axis needs a plain formatter
    "axes.edgecolor": SOFT,
    "axes.labelcolor": SOFT,
    "axes.titley": 1.0,  # placing titles by their neighbours is slow
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": SOFT,
    "ytick.color": SOFT,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "voxlight",
}
_EXPORTING = ContextVar("exporting", default=False)


@contextmanager
def canvas(width_in: float, height_in: float) -> Iterator[Figure]:
    """Give a figure to draw on. The user's matplotlib settings neither apply nor change."""
    with style.context(["default", _STYLE]), catch_warnings():
        filterwarnings("ignore", "Glyph .* missing")
        yield Figure(figsize=(width_in, height_in), dpi=200)


class Drawing(bytes):
    """A PNG image that also has its figure as SVG, and the numbers that were drawn."""

    svg: bytes
    table: Any


@contextmanager
def exporting() -> Iterator[None]:
    """Make `png` give a `Drawing`."""
    token = _EXPORTING.set(True)
    try:
        yield
    finally:
        _EXPORTING.reset(token)


def png(figure: Figure, values: Any = None) -> bytes:
    """Render a figure, inside its `canvas` block. A map gives its ``values``, as its pixels hold only colours."""
    file = io.BytesIO()  # savefig would draw twice
    FigureCanvasAgg(figure).print_png(file, metadata={"Software": None}, pil_kwargs={"compress_level": 2})
    image = file.getvalue()
    if not _EXPORTING.get():
        return image
    vector = io.BytesIO()
    figure.set_layout_engine("none")
    figure.savefig(vector, format="svg", metadata={"Creator": None, "Date": None})
    drawing = Drawing(image)
    drawing.svg, drawing.table = vector.getvalue(), tabulate_figure(figure) if values is None else tabulate_map(values)
    return drawing
