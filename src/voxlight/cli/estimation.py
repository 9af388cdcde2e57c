"""The flags that turn time series into patterns."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from cyclopts import Parameter

from voxlight.cli.options import SERIES, Names

if TYPE_CHECKING:
    from voxlight.data.patterns import Patterns
    from voxlight.recordings.series import Series

_LOADING = ("tr", "label")
_WORDS = {"none": None, "true": True, "false": False}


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
    detrend
        The order of the polynomial to remove from each run; 2 unless given.
    scale
        How to scale each voxel in each run; percent signal change unless the data are centred.
    blocks
        Whether to merge neighbouring events with one label: true, false, or a column that numbers blocks.
    method
        One GLM for each run, or least-squares-separate; by the timing unless given.
    reference
        Measure responses from the time between events, or from the run's mean response.
    baseline
        The labels that get no estimate, or none; rest unless given or named as a class.
    unlabelled
        Whether events without a label are modelled.
    max_vif
        The variance inflation above which an estimate is refused.
    """

    tr: float | None = None
    label: str | None = None
    detrend: int | None = None
    scale: Literal["percent", "zscore", "none"] | None = None
    blocks: str | None = None
    method: Literal["glm", "lss"] | None = None
    reference: Literal["baseline", "run"] | None = None
    baseline: Names = None
    unlabelled: Literal["model", "ignore"] | None = None
    max_vif: float | None = None

    def keywords(self) -> dict[str, Any]:
        """Give the options that were set, as the library takes them."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        for name, word in (("scale", self.scale), ("blocks", self.blocks)):
            if word is not None:
                given[name] = _WORDS.get(word.lower(), word)
        return given | ({"baseline": None} if self.baseline == ("none",) else {})

    def loading(self) -> dict[str, Any]:
        """Give the options that were set and that the loaders take."""
        return {name: value for name, value in self.keywords().items() if name in _LOADING}

    def apply(self, series: "Series", conditions: Collection[str]) -> "Patterns":
        """Clean the series and estimate its patterns. Rest gets estimates if it is among the conditions."""
        from voxlight.data.tables import BASELINE

        given = ({"baseline": None} if BASELINE in conditions else {}) | self.keywords()
        options = {name: value for name, value in given.items() if name not in _LOADING}
        cleaning = {name: options.pop(name) for name in ("detrend", "scale") if name in options}
        return series.clean(**cleaning).estimate(**options)
