"""Where does one condition give a larger response than another?"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from numbers import Real
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import stdtr

from voxlight.data.errors import InputError, listing, unknown
from voxlight.data.notes import Note, warn
from voxlight.data.origins import Sources
from voxlight.data.patterns import Patterns
from voxlight.data.tables import BASELINE, as_text, column, group_numbers
from voxlight.estimate.smoothing import check_smoothing, smooth
from voxlight.io.output import Folder, write_folder
from voxlight.io.output_formats import json_bytes, map_files, tsv_bytes
from voxlight.jit.vectors import Floats, Ints
from voxlight.recordings.deconvolution import fit_contrast
from voxlight.recordings.series import Series
from voxlight.results.versions import software_versions

LABELS_FILE = "labels_used.json"
_MIN_RUNS = 3


@dataclass(frozen=True, eq=False, repr=False)
class Contrast:
    """A t contrast of one subject, as made by `contrast`.

    Attributes
    ----------
    effect, standard_error : arrays of shape (n_features,)
    dof : float
        The degrees of freedom of ``t``.
    target, weights, counts
        The column of labels, each label's weight, and its number of events or samples.
    space, sources, notes
        As in `Patterns`.
    """

    MAPS: ClassVar[tuple[str, ...]] = ("effect", "standard_error", "t", "p_value")

    effect: Floats
    standard_error: Floats
    dof: float
    target: str
    weights: Mapping[str, float]
    counts: Mapping[str, int]
    space: Any
    sources: Sources
    notes: tuple[Note, ...]

    @property
    def t(self) -> Floats:
        """The t value of each feature. It is NaN where a feature is constant or not finite."""
        return self.effect / np.where(self.standard_error > 0, self.standard_error, np.nan)

    @property
    def p_value(self) -> Floats:
        """The one-sided p-value for an effect above 0, not corrected over features."""
        return stdtr(self.dof, -self.t)

    @property
    def name(self) -> str:
        """The contrast in words."""
        sides = ([label for label, weight in self.weights.items() if sign * weight > 0] for sign in (1, -1))
        return " > ".join(", ".join(labels) or "baseline" for labels in sides)

    def to_image(self, name: str = "t") -> Any:
        """Make an image of "t", "p_value", "effect" or "standard_error"."""
        if name not in self.MAPS:
            raise unknown("map", name, self.MAPS)
        if self.space is None:
            raise InputError(f"The data have no voxel grid or surface, so no image. Use the array contrast.{name}.")
        return self.space.to_image(getattr(self, name))

    def save(self, folder: Folder) -> Path:
        """Write the maps, or a table where there is no space, and ``summary.json``."""
        return write_folder(folder, self.files())

    def labels_used(self) -> list[dict[str, Any]]:
        """Record which runs' labels went into the maps, so that using them on those runs can be refused."""
        from voxlight.analyses.region_choices import Heights  # it imports this module

        return [*map(asdict, Heights(self.space, self.t, "t", self).selections(np.isfinite(self.t)))]

    def files(self) -> dict[str, bytes]:
        """Give the name and content of each file that `save` writes."""
        if self.space is None:
            files = {"contrast.tsv": tsv_bytes(pd.DataFrame({name: getattr(self, name) for name in self.MAPS}))}
        else:
            files = {k: v for name in self.MAPS for k, v in map_files(name, self.to_image(name)).items()}
        summary = {"contrast": self.name, "target": self.target, "weights": self.weights, "dof": self.dof}
        record = {"notes": [asdict(note) for note in self.notes], "versions": software_versions()}
        if self.space is not None:
            files[LABELS_FILE] = json_bytes({"selections": self.labels_used()})
        return files | {"summary.json": json_bytes(summary | record)}

    def __repr__(self) -> str:
        return f"Contrast({self.name}: {len(self.effect)} features, {self.dof:.0f} degrees of freedom)"


def contrast(
    data: Series | Patterns,
    weights: str | Mapping[Any, float],
    *,
    target: str = "condition",
    hrf: Any = None,
    blocks: bool | str | None = None,
    smooth_fwhm_mm: float | None = None,
) -> Contrast:
    """Test a weighted sum of the responses to some conditions, in each voxel of one subject.

    Parameters
    ----------
    data : Series or Patterns
        A series gets one GLM of all runs, with autoregressive noise. Patterns get the contrast in each
        run, and a t test over the runs, of which there must be 3 or more.
    weights : str or dict
        "face > house"; "face, body > house, tool", which compares means; "face", against the baseline;
        or a dict from labels to weights.
    target : str
        The column of labels.
    hrf, blocks : optional
        For a series, as in `Series.estimate`.
    smooth_fwhm_mm : float, optional
        Smooth within the mask first. A series that is already clean takes this in `Series.clean`.

    Returns
    -------
    contrast : Contrast
    """
    if not isinstance(data, Series | Patterns):
        raise InputError(f"data is a {type(data).__name__}. Give a Series or Patterns.")
    table = pd.DataFrame([dict(run.key) for run in data.runs]) if isinstance(data, Series) else data.samples
    if "subject" in table and table.subject.nunique() > 1:
        raise InputError(f"The data come from several subjects ({listing(table.subject.unique())}). Select one.")
    if isinstance(data, Series):
        return _of_series(data, read_weights(weights), target, hrf, blocks, smooth_fwhm_mm)
    if hrf is not None or blocks is not None:
        raise InputError("hrf and blocks apply to a series, but these are patterns. Remove them.")
    return _of_patterns(data, read_weights(weights), target, smooth_fwhm_mm)


def read_weights(weights: Any) -> dict[str, float]:
    """Give each label's weight.

    >>> read_weights("face > house, tool")
    {'face': 1.0, 'house': -0.5, 'tool': -0.5}
    """
    pairs: list[tuple[Any, Any]] = []
    if isinstance(weights, str) and weights.count(">") <= 1:
        sides = [[label.strip() for label in side.split(",")] for side in weights.split(">")]
        pairs = [(label, sign / len(side)) for side, sign in zip(sides, (1, -1), strict=False) for label in side]
    elif isinstance(weights, Mapping):
        pairs = [(as_text(label), weight) for label, weight in weights.items()]
    sound = all(label and isinstance(weight, Real) and np.isfinite(float(weight)) for label, weight in pairs)
    if not (sound and len(dict(pairs)) == len(pairs) and any(weight for _, weight in pairs)):
        raise InputError(
            f"The contrast is {weights!r}. Write it as 'face > house' or 'face, body > house', with each label "
            "once, or give a dict from labels to weights that are not all 0."
        )
    return {label: float(weight) for label, weight in pairs if weight}


def _of_series(
    series: Series, weights: dict[str, float], target: str, hrf: Any, blocks: Any, fwhm_mm: float | None
) -> Contrast:
    if fwhm_mm is not None:
        if series.runs[0].removed is not None:
            raise InputError("This series is already clean. Give smooth_fwhm_mm to clean(), which smooths first.")
        series = series.clean(smooth_fwhm_mm=fwhm_mm)
    # Rest is what the model leaves out, so its response is 0.
    modelled = {label: weight for label, weight in weights.items() if (target, label) != ("condition", BASELINE)}
    if not modelled:
        raise InputError(f"The contrast has only {BASELINE!r}, which is the baseline. Add a condition.")
    clean, trials, response = series.with_hrf("spm" if hrf is None else hrf, blocks, BASELINE)
    effect, error, dof, note = fit_contrast(clean.runs, trials, target, modelled, response)
    labels = column(trials.wanted, target, "the events")
    counts = {label: int((labels.map(as_text) == label).sum()) for label in modelled}
    notes = (*clean.notes, note)
    return Contrast(effect, error, dof, str(labels.name), modelled, counts, clean.space, clean.sources, notes)


def _of_patterns(patterns: Patterns, weights: dict[str, float], target: str, fwhm_mm: float | None) -> Contrast:
    if fwhm_mm is not None:
        check_smoothing(fwhm_mm, patterns.space)
    labels, runs = column(patterns.samples, target).map(as_text, na_action="ignore"), group_numbers(patterns.samples)
    by_run, notes = _run_weights(runs, labels, weights)
    # Samples outside the contrast must not bring in their missing values.
    effects = np.array([own[own != 0] @ patterns.data[own != 0] for own in by_run])
    text = f"The contrast was taken in each of {len(by_run)} runs, and tested by a t test over the runs."
    if fwhm_mm is not None:
        smooth(effects, patterns.space, fwhm_mm, np.arange(len(effects)), effects)  # type: ignore[arg-type]
        text += f" It was first smoothed within the mask (Gaussian, FWHM {fwhm_mm:g} mm)."
    effects[:, ~np.isfinite(effects).all(axis=0)] = np.nan
    error = (effects - effects[0]).std(axis=0, ddof=1) / np.sqrt(len(effects))
    used = by_run.any(axis=0)
    counts = {label: int((labels[used] == label).sum()) for label in weights}
    # Estimates from one run share its noise, so all samples of a run that was used count as used.
    sources = Sources(patterns.sources.marks, patterns.sources.rows[np.isin(runs, runs[used])])
    notes = [*patterns.notes, Note("method", "contrast", text), *notes]
    described = str(labels.name), weights, counts, patterns.space, sources, tuple(notes)
    return Contrast(effects.mean(axis=0), error, len(effects) - 1.0, *described)


def _run_weights(runs: Ints, labels: pd.Series, weights: dict[str, float]) -> tuple[Floats, list[Note]]:
    """Give the weight of each sample in the contrast of each run that has all its labels."""
    for label in weights:
        if not (labels == label).any():
            raise unknown("label", label, labels.dropna().unique(), f"column {labels.name!r}")
    has = np.array([labels == label for label in weights])
    each = (has & (runs == run) for run in np.unique(runs))
    rows = [list(weights.values()) / own.sum(axis=1) @ own for own in each if own.any(axis=1).all()]
    if len(rows) < _MIN_RUNS:
        raise InputError(
            f"{len(rows)} runs hold all of {listing(weights)}, and a t test over runs needs {_MIN_RUNS}. "
            "Give the time series in place of the patterns, which needs only one run."
        )
    text = f"{runs.max() + 1 - len(rows)} runs lack one of {listing(weights)}, and were left out of the contrast."
    return np.array(rows), [warn("contrast", text)] if len(rows) <= runs.max() else []
