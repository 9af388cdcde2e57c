"""The subjects of a study, and the files that each step reads for them."""

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from voxlight.data.errors import InputError
from voxlight.io.bids import entities, sidecars, stem
from voxlight.io.datasets import KEYWORDS, open_dataset
from voxlight.io.files import natural_order
from voxlight.study.catalogue import DATA, FILE_OPTIONS
from voxlight.study.file import Step, Study, as_reference, label, texts

SUBJECT = "{subject}"
_LOOKS_LIKE_FILE = re.compile(
    r"[/\\*]|\.(nii|gz|img|HEAD|gii|mg[hz]|annot|label|[tc]sv|txt|1D|xlsx|mat|np[yz]|nwb|rda)$"
)
_ALWAYS_FILES = ("folder", "derivatives")


def find_subjects(study: Study) -> tuple[str, ...]:
    """Give the subjects that are listed, or else those that the data are found for."""
    if study.subjects is not None:
        return study.subjects
    steps = [study.steps[DATA]] if DATA in study.steps else list(study.steps.values())
    for step in steps:
        if step.call == "load_bids":
            folder = _dataset(study, step).images
            return _labels([path.name for path in folder.glob("sub-*/") if any(path.glob("**/func"))], folder / "sub-*")
        if pattern := next((text for text in texts(step.options) if SUBJECT in text), None):
            pattern = os.path.join(glob.escape(str(study.path.parent)), os.path.expanduser(pattern))
            # The labels come from the first folder or file of the pattern that has one.
            head, _, rest = pattern.partition(SUBJECT)
            tail = re.split(r"[/\\]", rest)[0].replace(SUBJECT, "*")
            ending = ".*".join(map(re.escape, tail.split("*")))
            begin = ".*".join(map(re.escape, os.path.basename(head).split("*")))
            names = (os.path.basename(path) for path in glob.glob(f"{head}*{tail}"))
            return _labels(
                [found[1] for name in names if (found := re.fullmatch(f"{begin}([A-Za-z0-9]+){ending}", name))], pattern
            )
    return ("01",)


def _labels(names: list[str], where: object) -> tuple[str, ...]:
    if not names:
        raise InputError(f'No subject was found at {where}. Correct the path, or list them: subjects = ["01"].')
    return tuple(dict.fromkeys(label(names[place]) for place in natural_order(names)))


def resolve(
    study: Study, step: Step, options: Mapping[str, Any], subject: str | None, look_up: Callable[..., Any]
) -> dict[str, Any]:
    """Put values in place of references, and paths in place of the names of files. All missing ones are refused."""
    missing: list[str] = []

    def convert(value: Any, option: str) -> Any:
        if isinstance(value, Mapping):
            return {key: convert(item, option) for key, item in value.items()}
        if isinstance(value, list):
            parts = [(item, convert(item, option)) for item in value]
            if (
                option in ("rois", "localizers")
                and value
                and all(isinstance(item, str) and as_reference(item) for item in value)
            ):
                return {item[1:]: own for item, own in parts}
            return [each for item, own in parts for each in (own if _is_pattern(item, option) else [own])]
        if not isinstance(value, str):
            return value
        if reference := as_reference(value):
            return look_up(*reference)
        text = value.removeprefix("@").replace(SUBJECT, subject or SUBJECT)
        return _as_files(study.path.parent, text, option, missing) if option in FILE_OPTIONS else text

    resolved = {name: convert(value, name) for name, value in options.items()}
    if missing:
        raise InputError(
            f"{step.place} has no file for {', '.join(missing)}. Paths count from the study file's folder."
        )
    return resolved | ({"subject": subject} if step.call == "load_bids" else {})


def _is_pattern(value: Any, option: str) -> bool:
    return option in FILE_OPTIONS and isinstance(value, str) and "*" in value


def _as_files(root: Path, text: str, option: str, missing: list[str]) -> Any:
    path = root / os.path.expanduser(text)
    if "*" in text:
        found = glob.glob(glob.escape(str(path)).replace("[*]", "*"))
        missing += [f"{option} = {text!r}"] * (not found)
        return [Path(found[place]) for place in natural_order(found)]
    is_named = option in _ALWAYS_FILES or bool(_LOOKS_LIKE_FILE.search(text))
    if is_named or (path.exists() and option in ("models", "folders", "spikes")):
        missing += [f"{option} = {text!r}"] * (not path.exists())
        return path
    return text


def files_of(study: Study, step: Step, subject: str | None) -> list[Path]:
    """List the files that a step may read, with their sidecars and the other halves of pairs."""
    options = resolve(study, step, step.options, subject, lambda *_: None)
    found: list[Path] = []
    if step.call == "load_bids" and subject is not None:
        found += _bids_files(study, step, subject)
        options = {name: value for name, value in options.items() if name not in _ALWAYS_FILES}
    for path in _paths(options):
        if path.is_dir() or step.call == "load_spm":
            found += _walk(path if path.is_dir() else path.parent)
        elif path.suffix in (".hdr", ".img", ".HEAD", ".BRIK") or path.name.endswith(".BRIK.gz"):
            found += path.parent.glob(f"{glob.escape(stem(path))}.*")
        else:
            found += [path, *sidecars(path)]
    return sorted(set(found))


def _paths(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths(item)


def _walk(folder: Path) -> Iterator[Path]:
    for place, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "."]
        yield from (Path(place, name) for name in names if name[0] != ".")


def _dataset(study: Study, step: Step) -> Any:
    places = {name: step.options[name] for name in _ALWAYS_FILES if name in step.options}
    options = resolve(study, step, places, None, lambda *_: None)
    if "folder" not in options:
        raise InputError(f"{step.place} lacks folder, which load_bids needs. Add it.")
    return open_dataset(options["folder"], options.get("derivatives"))


def _bids_files(study: Study, step: Step, subject: str) -> Iterator[Path]:
    """Yield the subject's functional files and what they inherit, but for those of other tasks, runs and spaces."""
    dataset, wanted = _dataset(study, step), {}
    for key, option in KEYWORDS.items():
        if option in step.options:
            given = step.options[option]
            wanted[key] = {
                str(each).removeprefix(f"{key}-").lstrip("0")
                for each in (given if isinstance(given, list) else [given])
            }
    for root in dict.fromkeys([dataset.raw, dataset.images]):
        own = (
            [root / f"sub-{subject}"]
            if (root / f"sub-{subject}").is_dir()
            else [each for each in root.glob("sub-*/") if each.name[4:].lstrip("0") == subject.lstrip("0")]
        )
        above = [root, *own, *(session for folder in own for session in folder.glob("ses-*/"))]
        inherited = [
            path for folder in above for ending in ("*bold.json", "*events.tsv") for path in folder.glob(ending)
        ]
        functional = [path for folder in above[1:] for path in _walk(folder / "func")]
        for path in (*inherited, *functional):
            is_unused = root != dataset.images and path.name.endswith(("_bold.nii", "_bold.nii.gz"))
            named = entities(Path("/", path.name)) if wanted else {}
            if not is_unused and all(
                key not in named or named[key].lstrip("0") in own_labels for key, own_labels in wanted.items()
            ):
                yield path
    yield from dataset.images.glob("dataset_description.json")
    if "participant_columns" in step.options:
        yield from dataset.raw.glob("participants.tsv")
