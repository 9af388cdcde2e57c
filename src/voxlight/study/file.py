"""A study file as named steps, each a call of the Python API. Its text is data, and is never executed."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from voxlight.data.errors import InputError, listing, unknown
from voxlight.study import catalogue
from voxlight.study.catalogue import CLEAN, DATA, ESTIMATE, NEEDED, QUALITY

GROUP = "groups."
_SECTIONS = {
    "steps": catalogue.STEPS,
    "regions": catalogue.REGIONS,
    "analyses": catalogue.ANALYSES,
    "groups": catalogue.GROUPS,
}
_KEYS = ("name", "out", "subjects", DATA, CLEAN, ESTIMATE, *_SECTIONS)
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,60}")
MAX_BYTES = 1_000_000


@dataclass(frozen=True)
class Step:
    """A call, with its options and the value it is applied to. Without a call, it passes that on, or its default."""

    name: str
    place: str
    """Its table in the file, for messages."""
    call: str | None
    of: Any = None
    options: Mapping[str, Any] = field(default_factory=dict)
    is_saved: bool = False
    subjects: tuple[str, ...] | None = None
    """For a group step, the subjects that it is limited to."""

    @property
    def is_group(self) -> bool:
        """Whether it is done once, for all subjects."""
        return self.name.startswith(GROUP)

    @property
    def needs(self) -> list[str]:
        """The steps that it refers to."""
        found = (as_reference(text) for text in texts([self.of, self.options]))
        return list(dict.fromkeys(reference[0] for reference in found if reference))


@dataclass(frozen=True)
class Study:
    """Steps in an order in which they can be done. Paths count from the folder of the file."""

    path: Path
    name: str
    out: Path
    subjects: tuple[str, ...] | None
    steps: dict[str, Step]


def as_reference(text: str) -> tuple[str, str | None] | None:
    """Read a reference to a step, or to one of its items. Text that itself begins with @ is written with two.

    >>> as_reference("@ffa"), as_reference("@groups.faces"), as_reference("@rsa:shape"), as_reference("@@home")
    (('ffa', None), ('groups.faces', None), ('rsa', 'shape'), None)
    """
    name, has_item, item = text[1:].partition(":")
    return (name, item if has_item else None) if text[:1] == "@" != text[1:2] else None


def texts(value: Any) -> Iterator[str]:
    """Yield all the text in some nested lists and tables."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from texts(item)


def label(value: object) -> str:
    """Spell a subject without BIDS's prefix. It names a folder, so it holds only letters, digits, _ and -."""
    text = str(value).removeprefix("sub-")
    if not isinstance(value, str | int) or not _NAME.fullmatch(text):
        raise InputError(f'Subject {value!r} is not a label. Give letters and digits in quotes, as in "01".')
    return text


def read_study(path: str | os.PathLike[str]) -> Study:
    """Read the file, and check its tables, calls and references. `validate` checks the options."""
    file = Path(path)
    content = _parse(file)
    faults = [unknown("key", key, _KEYS, "the top of the file") for key in content if key not in _KEYS]
    steps: dict[str, Step] = {}
    for name, place, table, calls in _tables(content, faults):
        try:
            if name.casefold() in map(str.casefold, steps):
                raise InputError(f"{place} has the name of another step. Rename it.")
            steps[name] = _step(name, place, table, calls)
        except InputError as fault:
            steps.setdefault(name, Step(name, place, None))
            faults.append(fault)
    if QUALITY not in steps and DATA in content:
        steps[QUALITY] = Step(QUALITY, "the quality check", QUALITY, f"@{CLEAN}", {"patterns": f"@{ESTIMATE}"}, True)
    known = [f"@{name}" for name in steps]
    faults += [
        unknown("step", f"@{name}", known, own.place)
        for own in steps.values()
        for name in own.needs
        if name not in steps
    ]
    out, name = content.get("out", "derivatives/voxlight"), content.get("name", file.absolute().parent.name)
    if not isinstance(out, str) or not isinstance(name, str) or not out:
        faults.append(InputError(f"name is {name!r}, and out is {out!r}. Give each as text, in quotes."))
    refuse(faults, file)
    subjects = _subjects(content.get("subjects"), "subjects")
    return Study(file, name, file.parent / os.path.expanduser(out), subjects, _in_order(steps))


def refuse(faults: list[Any], file: Path) -> None:
    """Raise all of a file's faults at once."""
    if faults:
        raise InputError(
            f"{file}: {faults[0]}"
            if len(faults) == 1
            else f"{file} has {len(faults)} faults: "
            + " ".join(f"({number}) {fault}" for number, fault in enumerate(faults, 1))
        )


def _parse(file: Path) -> dict[str, Any]:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise InputError(f"{file} has over {MAX_BYTES:,} bytes, so it is not a study file. Give study.toml.")
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(
            f"Cannot read {file}: {error.strerror}. Write a study file with: voxlight init BIDS_DIR"
        ) from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(
            f"{file} is not TOML: {error}. Put text in quotes, and write paths with / or in 'single' ones."
        ) from error


def _tables(content: dict[str, Any], faults: list[InputError]) -> Iterator[tuple[str, str, Any, Any]]:
    """Yield each step's name, place and table, and the calls that it may make."""
    if DATA in content:
        yield DATA, "[data]", content[DATA], catalogue.LOADERS
        yield CLEAN, "[clean]", content.get(CLEAN), {"Series.clean": DATA}
        yield ESTIMATE, "[estimate]", content.get(ESTIMATE), catalogue.ESTIMATORS
    elif CLEAN in content or ESTIMATE in content or "steps" not in content:
        faults.append(InputError('There is no table [data]. Add one, with call = "load_bids" and its folder, for one.'))
    for section, calls in _SECTIONS.items():
        tables = content.get(section, {})
        for name, table in tables.items() if isinstance(tables, dict) else [("", tables)]:
            if section == "regions" and isinstance(table, str):
                table = {"call": "from_mask", "mask": table}
            if not isinstance(table, dict) or not _NAME.fullmatch(name):
                faults.append(
                    InputError(
                        f"[{section}] needs a table for each, named with letters, digits, _ or -, "
                        f"as in [{section}.faces]; it has {name or table!r}."
                    )
                )
                continue
            yield GROUP * (section == "groups") + name, f"[{section}.{name}]", table, calls


def _step(name: str, place: str, table: Any, calls: Mapping[str, str | None]) -> Step:
    if table is None:
        return Step(name, place, None, f"@{DATA if name == CLEAN else CLEAN}")
    if not isinstance(table, dict):
        raise InputError(f"{name} is {table!r}. Give a table, {place}.")
    options = dict(table)
    call = _find_call(options.pop("call", {CLEAN: "clean", ESTIMATE: "estimate"}.get(name)), place, calls, options)
    is_group, default = name.startswith(GROUP), calls[call]
    subjects = _subjects(options.pop("subjects", None), f"subjects in {place}") if is_group else None
    default = name.removeprefix(GROUP) if is_group else default
    if default is None:
        return Step(name, place, call, None, options, calls is catalogue.ANALYSES)
    if default == NEEDED and "of" not in options:
        raise InputError(f'{place} needs the step that {call} is applied to. Add it, as in of = "@name".')
    of = options.pop("of", f"@{default}")
    if not list(texts(of)) or not all(map(as_reference, texts(of))):
        raise InputError(f'of in {place} is {of!r}. Name a step with @, as in of = "@faces".')
    return Step(name, place, call, of, options, is_group or calls is catalogue.ANALYSES, subjects)


def _find_call(given: Any, place: str, calls: Mapping[str, Any], options: Mapping[str, Any]) -> str:
    """Find a call by its name, without its class where that is not needed."""
    short = [call.rpartition(".")[2] for call in calls]
    names = {own if short.count(own) == 1 else call: call for own, call in zip(short, calls, strict=True)}
    if given is None:
        raise InputError(
            f"{place} has no key 'call', only {listing(options) or 'an empty table'}. Add one of {listing(names, 30)}."
        )
    if not isinstance(given, str) or (given not in names and given not in calls):
        raise unknown("call", given, names, place)
    return names.get(given, given)


def _subjects(given: Any, place: str) -> tuple[str, ...] | None:
    if given is None:
        return None
    labels = tuple(map(label, given)) if isinstance(given, list) else ()
    if not labels or len({*map(str.casefold, labels)}) < len(labels):
        raise InputError(f'{place} is {given!r}. List each subject once, as in ["01", "02"].')
    return labels


def _in_order(steps: dict[str, Step]) -> dict[str, Step]:
    try:
        order = list(TopologicalSorter({name: step.needs for name, step in steps.items()}).static_order())
    except CycleError as error:
        raise InputError(f"The steps {listing(error.args[1])} refer to each other in a circle. Break it.") from error
    return {name: steps[name] for name in order}
