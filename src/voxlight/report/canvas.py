"""A blank figure in the report's style. No user's text is drawn: names belong in the page's own tables."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from matplotlib import style
from matplotlib.figure import Figure

PAGE_WIDTH_IN = 9.0
INK, SOFT, GREY, ACCENT = "#1c2430", "#566070", "#b4bcc8", "#c8401e"
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": SOFT,
    "axes.labelcolor": SOFT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": SOFT,
    "ytick.color": SOFT,
    "legend.frameon": False,
}


@contextmanager
def canvas(width_in: float, height_in: float) -> Iterator[Figure]:
    """Give a figure to draw on. The user's matplotlib settings neither apply nor change."""
    with style.context(["default", _STYLE]):
        yield Figure(figsize=(width_in, height_in), dpi=200)


def png(figure: Figure) -> bytes:
    """Render a figure, inside its `canvas` block."""
    file = io.BytesIO()
    figure.savefig(file, format="png", metadata={"Software": None}, pil_kwargs={"compress_level": 4})
    return file.getvalue()
