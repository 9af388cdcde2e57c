"""Finding the runs of a BIDS data set, and what fMRIPrep made of them."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from voxlight.data.errors import InputError, listing, unknown
from voxlight.data.notes import Note, warn
from voxlight.data.tables import as_text
from voxlight.io.bids import ACQUISITION, entities, inherited, read_json, stem
from voxlight.io.files import existing_folder, natural_order

_FORMATS = {".dtseries.nii": "cifti", ".func.gii": "gifti", ".nii": "nifti", ".nii.gz": "nifti"}
# The keyword that chooses each entity, and the word for a file that lacks it.
KEYWORDS = {"sub": "subject", "ses": "session", "task": "task", "run": "run", "space": "space"}
_ABSENT = {"space": "native"}
_FILTERS = (*ACQUISITION, "rec", "echo", "part", "space", "cohort", "res", "den", "desc", "hemi", "format")
# Files that differ in these are versions of the same runs, of which one must be chosen.
_VERSIONS = ("space", "cohort", "format", "desc", "res", "den", "echo", "part", "rec")
_USUAL = {"desc": ("preproc", "none"), "echo": ("none",), "part": ("mag", "none")}


@dataclass(frozen=True)
class Dataset:
    """The folder that holds the images, and the one with the events. They are the same for raw data."""

    images: Path
    raw: Path

    @property
    def is_preprocessed(self) -> bool:
        """Whether the images are a derivative."""
        return self.images != self.raw or _is_derivative(self.images)

    @property
    def is_fmriprep(self) -> bool:
        """Whether fMRIPrep wrote the images."""
        return _is_fmriprep(self.images)

    @property
    def maker(self) -> str:
        """The name and version of the program that wrote the images, or ""."""
        return _maker(self.images)

    def raw_name(self, image: Path) -> Path:
        """Name the raw image that an image came from, to look its sidecars up. It need not exist."""
        kept = [part for part in stem(image).split("_") if part.partition("-")[0] in (*ACQUISITION, "rec", "echo")]
        return self.raw / image.parent.relative_to(self.images) / f"{'_'.join(kept)}_bold.nii.gz"

    def events(self, image: Path) -> Path | None:
        """Find an image's events, beside it or in the raw data."""
        return next((file for place in (image, self.raw_name(image)) for file in inherited(place, "events.tsv")), None)


def open_dataset(folder: str | os.PathLike[str], derivatives: str | os.PathLike[str] | bool | None) -> Dataset:
    """Settle which folder holds the images. See `load_bids`."""
    root = existing_folder(folder, "BIDS folder")
    if isinstance(derivatives, str | os.PathLike):
        return Dataset(existing_folder(derivatives, "derivatives"), root)
    if _is_derivative(root):
        if derivatives is False:
            raise InputError(f"{root} holds derivatives. For the raw images, give the raw data set's folder.")
        above = Path(os.path.abspath(root)).parents
        owners = [place.parent for place in above[:2] if place.name == "derivatives"]
        return Dataset(root, next(iter(owners), above[0] if root.name == "derivatives" else root))
    places = [root / "derivatives", *sorted(root.glob("derivatives/*")), *sorted(root.glob("derivatives/*/fmriprep"))]
    found = [] if derivatives is False else [place for place in places if _is_fmriprep(place)]
    if len(found) > 1 or (derivatives is True and not found):
        raise InputError(
            f"{root} has {len(found)} folders of fMRIPrep's outputs ({listing(found) or 'looked in derivatives/'}). "
            "Name the one to use with derivatives= (--derivatives)."
        )
    return Dataset(found[0] if found else root, root)


def find_runs(dataset: Dataset, wanted: Mapping[str, Any]) -> tuple[list[Path], list[Note]]:
    """List the BOLD files with the wanted entities. Whatever is left open must have one answer."""
    files = _all_runs(dataset, wanted.get("sub"))
    for key in wanted:
        if key not in _FILTERS:
            raise unknown("entity", key, _FILTERS)
    for key in _FILTERS:
        if key in wanted:
            files = _keep(files, key, wanted[key], dataset.images)
    notes = []
    if "sub" not in wanted:
        _refuse_several(files, "sub", dataset.images)
    if "task" not in wanted and len(_values(files, "task")) > 1:
        files = [file for file in files if _has_events(dataset, files, _value(file, "task"))] or files
        _refuse_several(files, "task", dataset.images)
        text = f"The task {_value(files[0], 'task')!r} was used, as the only one with events. Give task= (--task)."
        notes.append(Note("choice", "bids", text))
    for key in _USUAL:
        if key not in wanted:
            files = [file for file in files if _value(file, key) in _USUAL[key]] or files
    for key in _VERSIONS:
        _refuse_several(files, key, dataset.images, ignore_absent=key == "part")
    return files, [*notes, *_note_lost_runs(dataset, files, wanted)]


def suggest_runs(dataset: Dataset) -> tuple[dict[str, str], list[Path]]:
    """Choose the task with the most runs that have events, and one version of them: volumes in MNI space, if any."""
    files = [file for file in _all_runs(dataset) if dataset.events(file)]
    if not files:
        raise InputError(f"No run in {dataset.images} has an _events.tsv. Give the raw data set, which holds them.")
    wanted = {"task": Counter(_value(file, "task") for file in files).most_common(1)[0][0]}
    files = _keep(files, "task", wanted["task"], dataset.images)
    for key in _USUAL:
        files = [file for file in files if _value(file, key) in _USUAL[key]] or files
    for key in _VERSIONS:
        best = min(
            files, key=lambda file: (_value(file, "format") != "nifti", not _value(file, "space").startswith("MNI"))
        )
        if len(_values(files, key)) > 1 or (key == "space" and "space" in entities(best)):
            wanted[key] = _value(best, key)
            files = _keep(files, key, wanted[key], dataset.images)
    return wanted, files


def _all_runs(dataset: Dataset, subjects: Any = None) -> list[Path]:
    """List the runs of some subjects, without a look at the others' unless one of them has none."""
    if subjects is not None:
        known = [name.removeprefix("sub-") for name in os.listdir(dataset.images) if name.startswith("sub-")]
        labels = _labels("sub", subjects, known)
        files = _bold_files(dataset.images, [label for label in labels if label in known])
        if files and set(_values(files, "sub")) == set(labels):
            return files
    if not (files := _bold_files(dataset.images)):
        raise InputError(
            f"{dataset.images} has no file like sub-*/[ses-*/]func/*_bold.nii.gz. Give the top folder of a "
            "BIDS data set, which holds the subjects' folders, or list the files with load_series (--bold)."
        )
    return files


def companion(image: Path, endings: Iterable[str], keys: Iterable[str]) -> Path | None:
    """Find the file beside an image that has one of some endings, and agrees with it in some entities."""
    found = (file for ending in endings for file in sorted(image.parent.glob(f"sub-*{ending}")))
    return next((file for file in found if all(_value(file, key) == _value(image, key) for key in keys)), None)


def _has_events(dataset: Dataset, files: list[Path], task: str) -> bool:
    return any(dataset.events(file) for file in files if _value(file, "task") == task)


def _description(folder: Path) -> dict[str, Any]:
    path = folder / "dataset_description.json"
    return read_json(path) if path.is_file() else {}


def _is_derivative(folder: Path) -> bool:
    return _description(folder).get("DatasetType") == "derivative" or _is_fmriprep(folder)


def _maker(folder: Path) -> str:
    described = _description(folder)
    makers = described.get("GeneratedBy") or [described.get("PipelineDescription")]
    first = makers[0] if isinstance(makers, list) and isinstance(makers[0], dict) else {}
    return f"{first.get('Name', '')} {first.get('Version', '')}".strip()


def _is_fmriprep(folder: Path) -> bool:
    return any(folder.glob("sub-*/")) and (_maker(folder) or folder.name).lower().startswith("fmriprep")


def _bold_files(root: Path, subjects: Iterable[str] | None = None) -> list[Path]:
    folders = root.glob("sub-*") if subjects is None else (root / f"sub-{label}" for label in dict.fromkeys(subjects))
    found = [file for own in folders for place in ("func", "ses-*/func") for file in own.glob(f"{place}/sub-*_bold.*")]
    files = [file for file in found if file.name.rpartition("_bold")[2] in _FORMATS]
    return [files[i] for i in natural_order(files)]


def _value(file: Path, key: str) -> str:
    if key == "format":
        return _FORMATS[file.name.rpartition("_bold")[2]]
    return entities(file).get(key, _ABSENT.get(key, "none"))


def _values(files: list[Path], key: str) -> list[str]:
    return list(dict.fromkeys(_value(file, key) for file in files))


def _labels(key: str, given: Any, known: list[str]) -> list[str]:
    """Spell the wanted labels as the files do: 1, "01" and "sub-01" all mean 01, unless there is a 1 too."""
    labels = []
    for item in [given] if isinstance(given, str) or not isinstance(given, Iterable) else given:
        text = as_text(item).removeprefix(f"{key}-")
        alike = [own for own in known if own.isdecimal() and text.isdecimal() and int(own) == int(text)]
        labels.append(alike[0] if text not in known and len(alike) == 1 else text)
    return labels


def _keep(files: list[Path], key: str, given: Any, root: Path) -> list[Path]:
    known = _values(files, key)
    labels = _labels(key, given, known)
    for label in labels or [""]:
        if label not in known:
            raise unknown(KEYWORDS.get(key, key), label, known, f"the chosen runs of {root}")
    return [file for file in files if _value(file, key) in labels]


def _refuse_several(files: list[Path], key: str, root: Path, *, ignore_absent: bool = False) -> None:
    values = [value for value in _values(files, key) if not (ignore_absent and value == "none")]
    if len(values) > 1:
        word = KEYWORDS.get(key)
        fix = f"{word}= (--{word})" if word else f"select={{{key!r}: {values[0]!r}}} (--select {key}={values[0]})"
        raise InputError(f"The runs in {root} differ in {word or key}: {listing(values)}. Choose one with {fix}.")


def _note_lost_runs(dataset: Dataset, files: list[Path], wanted: Mapping[str, Any]) -> list[Note]:
    """Warn of runs that were acquired, or exist in another version, but are not among the files."""
    subjects = _values(files, "sub")
    others = [file for root in dict.fromkeys([dataset.raw, dataset.images]) for file in _bold_files(root, subjects)]
    for key in ACQUISITION:
        if key in wanted or key in ("sub", "task"):
            chosen = _values(files, key)
            others = [file for file in others if _value(file, key) in chosen]
    have = {tuple(_value(file, key) for key in ACQUISITION) for file in files}
    lost = {tuple(_value(file, key) for key in ACQUISITION): file.name for file in reversed(others)}
    if not (names := sorted(name for run, name in lost.items() if run not in have)):
        return []
    text = f"{len(names)} runs were left out, as {dataset.images} lacks the chosen version of {listing(names, 3)}."
    return [warn("bids", f"{text} Check that the preprocessing finished.")]
