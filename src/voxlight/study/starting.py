"""A first study file for a BIDS folder, from what is found there."""

import json
import os
from pathlib import Path
from typing import Any

from voxlight.data.errors import InputError, listing
from voxlight.data.tables import BASELINE, as_text
from voxlight.io.bids import entities
from voxlight.io.datasets import open_dataset, suggest_runs
from voxlight.io.tables import read_table
from voxlight.report.wording import counted, printable

_MOST_CLASSES = 40


def start_study(folder: Path, file: Path) -> list[str]:
    """Write a study file that does not exist yet, and say what it is for."""
    dataset = open_dataset(folder, None)
    wanted, files = suggest_runs(dataset)
    subjects = sorted({entities(each)["sub"] for each in files})
    own = [each for each in files if entities(each)["sub"] == subjects[0] and entities(each).get("hemi") != "R"]
    label, classes = _find_classes([table for each in own if (table := dataset.events(each))])
    place = folder if folder.is_absolute() else Path(os.path.relpath(folder, file.parent))
    data: dict[str, Any] = {"folder": place.as_posix()}
    data |= {key: wanted.pop(key) for key in ("task", "space") if key in wanted}
    data |= ({"select": wanted} if wanted else {}) | ({} if label == "trial_type" else {"label": label})
    data |= {"mesh": "fsaverage5"} if data.get("space") == "fsaverage5" else {}
    question = {"classes": classes} | ({"folds": "ConsecutiveFolds(5, gap=1)"} if len(own) < 2 else {})
    can_map = own[0].name.endswith(("_bold.nii", "_bold.nii.gz")) or "mesh" in data
    is_standard = data.get("space", "").startswith(("MNI", "fs"))
    tables = [
        (
            "Each table is a call of the Python API, and takes its options, as help(vx.decode) lists them.",
            "",
            {"name": Path(os.path.abspath(folder)).name, "out": "derivatives/voxlight"},
        ),
        (
            "Every subject is used, unless subjects = [...] at the top lists some.",
            "data",
            {"call": "load_bids"} | data,
        ),
        ("Each analysis cleans the runs its own way. A table [clean] sets the options of Series.clean.", "", {}),
        ('A table [estimate] sets those of Series.estimate, such as hrf = "glover".', "", {}),
        (
            'Name masks here, as in ffa = "rois/sub-{subject}_ffa.nii.gz", and use them with rois = ["@ffa"].',
            "regions",
            {},
        ),
        (
            "Does the whole mask carry information about the classes?",
            "analyses.decoding",
            {"call": "decode"} | question,
        ),
    ]
    if can_map:
        model = {"model": "ridge"} if len(classes) > 2 else {}
        why = " With several classes, ridge is far quicker than the SVM." * bool(model)
        tables.append(
            (f"Where does it?{why}", "analyses.searchlight", {"call": "searchlight", "radius_mm": 9} | model | question)
        )
    if len(subjects) > 1:
        tables.append(("Is accuracy above chance across subjects?", "groups.decoding", {"call": "group"}))
        tables += [("And where, in the standard space?", "groups.searchlight", {"call": "group"})] * (
            can_map and is_standard
        )
    _create(file, "\n".join(_table(*each) for each in tables))
    runs = f"task {data['task']!r} with {counted(len(own), 'run')} in sub-{subjects[0]}"
    found = f"{counted(len(subjects), 'subject')}, {runs}, and the classes {listing(classes)}"
    return [f"Wrote {file}, for {found}.", f"Next: voxlight check {file}, and then voxlight run {file}"]


def _find_classes(files: list[Path]) -> tuple[str, list[str]]:
    """Give the column of labels, and the labels that occur in at least half of the runs."""
    tables = [read_table(file, "events") for file in files]
    for name in sorted(
        tables[0].columns.difference(["onset", "duration"], sort=False), key=lambda name: name != "trial_type"
    ):
        runs = [{as_text(cell) for cell in table.get(name, tables[0][name][:0]).dropna()} for table in tables]
        classes = sorted(
            each
            for each in set.union(*runs)
            if each.casefold() != BASELINE and 2 * sum(each in run for run in runs) >= len(runs)
        )
        if 2 <= len(classes) <= _MOST_CLASSES:
            return name, classes
    raise InputError(
        f"No column of {files[0]} holds from 2 to {_MOST_CLASSES} labels that recur over runs. Add trial_type."
    )


def _table(comment: str, name: str, options: dict[str, Any]) -> str:
    lines = [
        f"# {printable(comment)}",
        *[f"[{name}]"] * bool(name),
        *(f"{key} = {spell(value)}" for key, value in options.items()),
    ]
    return "\n".join(lines) + "\n"


def spell(value: Any) -> str:
    r"""Write a value as TOML, so that any text comes back as it is.

    >>> print(spell({"classes": ['a"b', "@c"], "n": 2}))
    {"classes" = ["a\"b", "@@c"], "n" = 2}
    """
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {spell(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(spell, value))}]"
    value = f"@{value}" if isinstance(value, str) and value.startswith("@") else value
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _create(file: Path, text: str) -> None:
    try:
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except OSError as error:
        raise InputError(
            f"Cannot write {file}: {error.strerror}. Move it away, or name another with --file."
        ) from error
