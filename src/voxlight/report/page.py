"""The parts of a report, and the one offline HTML page that shows any list of them."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from voxlight.data.notes import Note
from voxlight.report.wording import printable, shortened

Verdict = Literal["significant", "not significant", "inconclusive", "not tested", "holds", "too liberal"]


@dataclass(frozen=True)
class Answer:
    """The finding in a sentence, and what a reader must know to weigh it."""

    verdict: Verdict
    sentence: str
    detail: str


@dataclass(frozen=True)
class Figure:
    """A PNG image, or the ``stem`` of its SVG and TSV files, and the share of the page's width that it takes."""

    png: bytes
    caption: str
    width: float = 1.0
    stem: str = ""


@dataclass(frozen=True)
class Table:
    """Rows of text. The first cell of each row is its label."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


@dataclass(frozen=True)
class Confusion:
    """Counts of true classes (rows) by predicted classes (columns), shaded by their share of the row."""

    classes: Sequence[str]
    counts: Sequence[Sequence[int]]
    caption: str


@dataclass(frozen=True)
class Section:
    """A heading, a paragraph, and what they introduce."""

    title: str
    text: str
    blocks: Sequence[Figure | Table | Confusion] = ()


@dataclass(frozen=True)
class Page:
    """What one kind of result shows. ``facts`` maps the names of its key figures to their values."""

    title: str
    answer: Answer
    facts: Mapping[str, str]
    sections: Sequence[Section]

    @property
    def main_figure(self) -> Figure | None:
        """The first map, or else the first figure."""
        ordered = sorted(self.sections, key=lambda section: not section.title.startswith("Map"))
        return next((block for section in ordered for block in section.blocks if isinstance(block, Figure)), None)


def render(page: Page, notes: Sequence[Note], settings: Mapping[str, Any], versions: Mapping[str, str]) -> bytes:
    """Make the HTML file: the page, with the warnings, choices, methods and settings of its result."""
    return fill(
        "report.html",
        page=page,
        warnings=[note for note in notes if note.kind == "warning"],
        choices=[note for note in notes if note.kind == "choice"],
        methods=describe_methods(notes, versions),
        settings=settings,
        version=versions["voxlight"],
    ).encode()


def fill(template: str, **values: Any) -> str:
    """Fill a template. Every value is escaped."""
    return _environment().get_template(template).render(**values)


def describe_methods(notes: Sequence[Note], versions: Mapping[str, str]) -> str:
    """Make the methods paragraph."""
    others = ", ".join(f"{name} {version}" for name, version in versions.items() if name != "voxlight")
    software = f"The analysis used voxlight {versions['voxlight']} ({others})."
    return " ".join([*(note.text for note in notes if note.kind == "method"), software])


@cache
def _environment() -> Any:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("voxlight.report", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: value if hasattr(value, "__html__") else printable(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    environment.filters["shortened"] = shortened
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment
