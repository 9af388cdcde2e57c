"""The flags that turn time series into patterns."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

import voxlight as vx
from voxlight.cli.options import SERIES, Names
from voxlight.data.errors import InputError

if TYPE_CHECKING:
    from voxlight.data.patterns import Patterns
    from voxlight.recordings.series import Series

_SEVERAL = Parameter(consume_multiple=(1, None), json_list=False, allow_leading_hyphen=False)
Counts = Annotated[tuple[int, ...] | None, _SEVERAL]
Numbers = Annotated[tuple[float, ...] | None, _SEVERAL]

_WORDS = {"none": None, "true": True, "false": False}
_LOADING = ("tr", "label")
_CLEANING = (
    *("drop_volumes", "despike", "smooth_fwhm_mm", "detrend", "high_pass_hz"),
    *("censor_above", "keep_outliers", "scale", "against", "settle_s"),
)
# For each way to make patterns: the method of Series, and the flags that it takes besides blocks and baseline.
_WAYS = {
    "window_s": ("window_means", ("window_s",)),
    "lags_s": ("lags", ("lags_s",)),
    "volumes": ("volumes", ("volumes", "shift_s", "threshold", "trim", "average", "hrf", "hrf_region")),
    "": ("estimate", ("per", "hrf", "hrf_region", "method", "reference", "unlabelled", "max_vif")),
}


@Parameter(name="*", group=SERIES)
@dataclass(frozen=True, kw_only=True)
class Estimation:
    """How time series become patterns. What is not given is left to `load_series`, `clean` and `estimate`.

    Parameters
    ----------
    tr
        The repetition time in seconds, in place of the files' own.
    label
        The column of --events that holds the labels; trial_type unless given.
    drop_volumes
        How many first volumes to drop, from all runs or from each. Onsets keep their origin.
    despike
        Compress spikes in each voxel's time series.
    smooth_fwhm_mm
        Smooth within the mask, with a Gaussian of this width.
    detrend
        The order of the polynomial (Chebyshev's or any other) to remove from each run; 2 unless given.
    high_pass_hz
        Remove cosines up to this frequency.
    censor_above
        Also censor where the size of a confound that is removed is above a limit, as COLUMN=LIMIT.
    keep_outliers
        Do not censor the volumes that the preprocessing marked.
    scale
        How to scale each voxel in each run; percent signal change unless the data are centred.
    against
        Scale against the whole run (the default), against rest, or against the events of a label.
    settle_s
        With --against rest, how long after an event rest begins; 6 unless given.
    blocks
        Whether to merge neighbouring events with one label: true, false, or a column that numbers blocks.
    baseline
        The labels that get no estimate, or none; rest unless given or named as a class.
    per
        A GLM estimate for each event or block (the default), or for each condition in each run.
    hrf
        spm (the default), glover, mion, own, or a table with the columns time_s and response.
    hrf_region
        With --hrf own, the mask whose mean response is deconvolved; all voxels unless given.
    method
        One GLM for each run, or least-squares-separate; by the timing unless given.
    reference
        Measure responses from the time between events, or from the run's mean response.
    unlabelled
        Whether events without a label are modelled.
    max_vif
        The variance inflation above which an estimate is refused.
    window_s
        In place of a GLM, the mean from a start up to a stop, in seconds from each onset.
    lags_s
        In place of a GLM, each voxel interpolated at these seconds from each onset.
    volumes
        In place of a GLM, single volumes.
    shift_s
        With --volumes, the delay of the labels; 5 unless given.
    threshold
        With --volumes, label where the predicted response reaches this share of its peak.
    trim
        With --volumes, how many to cut from the start and from the end of each event.
    average
        With --volumes, take the mean of each event's.
    """

    tr: float | None = None
    label: str | None = None
    drop_volumes: Counts = None
    despike: bool | None = None
    smooth_fwhm_mm: float | None = None
    detrend: int | None = None
    high_pass_hz: float | None = None
    censor_above: Names = None
    keep_outliers: bool | None = None
    scale: Literal["percent", "mean100", "zscore", "none"] | None = None
    against: str | None = None
    settle_s: float | None = None
    blocks: str | None = None
    baseline: Names = None
    per: Literal["event", "condition"] | None = None
    hrf: str | None = None
    hrf_region: Path | None = None
    method: Literal["glm", "lss"] | None = None
    reference: Literal["baseline", "run"] | None = None
    unlabelled: Literal["model", "ignore"] | None = None
    max_vif: float | None = None
    window_s: tuple[float, float] | None = None
    lags_s: Numbers = None
    volumes: bool | None = None
    shift_s: float | None = None
    threshold: float | None = None
    trim: tuple[int, int] | None = None
    average: bool | None = None

    def keywords(self) -> dict[str, Any]:
        """Give the options that were set, as the library takes them."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        for name, word in (("scale", self.scale), ("blocks", self.blocks)):
            if word is not None:
                given[name] = _WORDS.get(word.lower(), word)
        if self.drop_volumes and len(self.drop_volumes) == 1:
            given["drop_volumes"] = self.drop_volumes[0]
        if self.censor_above:
            given["censor_above"] = _read_limits(self.censor_above)
        return given | ({"baseline": None} if self.baseline == ("none",) else {})

    def loading(self) -> dict[str, Any]:
        """Give the loaders' options. As it comes before any reading, it also checks the other flags."""
        self._check()
        return self._among(_LOADING)

    @property
    def cleans(self) -> bool:
        """Whether any flag says how to clean."""
        return bool(self._among(_CLEANING))

    @property
    def makes_patterns(self) -> bool:
        """Whether any flag says how to make patterns."""
        return bool(self._later())

    def clean(self, series: "Series") -> "Series":
        """Clean the series."""
        options = self._among(_CLEANING)
        censor = False if options.pop("keep_outliers", None) else options.pop("censor_above", None)
        return series.clean(censor=censor, **options)

    def modelling(self, clean: "Series") -> dict[str, Any]:
        """Give the options that are for neither loading nor cleaning, with the HRF read or deconvolved."""
        options = self._among(self._later())
        if self.hrf_region is not None:
            region = vx.Region.from_mask(clean, options.pop("hrf_region"))
            options["hrf"] = clean.own_hrf(region, **self._among(("blocks", "baseline")))
        elif self.hrf is not None:
            options["hrf"] = _read_hrf(self.hrf)
        return options

    def apply(self, series: "Series", conditions: Collection[str]) -> "Patterns":
        """Clean the series and estimate its patterns. Rest gets estimates if it is among the conditions."""
        from voxlight.data.tables import BASELINE

        clean = self.clean(series)
        options = ({"baseline": None} if BASELINE in conditions else {}) | self.modelling(clean)
        options.pop("volumes", None)
        return getattr(clean, _WAYS[self._way()][0])(**options)

    def refuse_others(self, allowed: Collection[str], user: str) -> None:
        """Refuse the flags that say how to make patterns, except some."""
        if needless := [name for name in self._later() if name not in allowed]:
            raise InputError(f"{flag(needless[0])} does not apply to {user}. Remove it.")
        if self.keep_outliers and self.censor_above:
            raise InputError("--keep-outliers censors nothing, and cannot go with --censor-above. Remove one.")
        if self.hrf_region is not None and self.hrf != "own":
            raise InputError("--hrf-region applies only with --hrf own. Add that, or remove it.")
        if self.hrf is not None:
            _read_hrf(self.hrf)

    def _check(self) -> None:
        way = self._way()
        user = flag(way) if way else "a GLM, which is used without --volumes, --window-s or --lags-s"
        self.refuse_others((*_WAYS[way][1], "blocks", "baseline"), user)

    def _way(self) -> str:
        return next((name for name in _WAYS if getattr(self, name, None)), "")

    def _later(self) -> list[str]:
        return [name for name in self.keywords() if name not in (*_LOADING, *_CLEANING)]

    def _among(self, names: Collection[str]) -> dict[str, Any]:
        return {name: value for name, value in self.keywords().items() if name in names}


def flag(name: str) -> str:
    """Spell a field's flag."""
    return "--" + name.replace("_", "-")


def _read_limits(words: tuple[str, ...]) -> dict[str, float]:
    try:
        return {name: float(limit) for name, limit in (word.split("=") for word in words)}
    except ValueError as error:
        raise InputError(f"--censor-above is {' '.join(words)!r}. Write COLUMN=LIMIT, as in std_dvars=1.5.") from error


def _read_hrf(name: str) -> Any:
    from voxlight.data.tables import column
    from voxlight.estimate.hrf import choose_hrf
    from voxlight.io.tables import read_table

    if name == "own":
        return name
    if not Path(name).suffix:
        return choose_hrf(name)
    table = read_table(name, "--hrf")
    return choose_hrf([column(table, key, name).to_numpy() for key in ("time_s", "response")])
