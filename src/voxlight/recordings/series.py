"""Series: BOLD runs with their events."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from voxlight.data.notes import Note
from voxlight.data.patterns import Patterns
from voxlight.data.space import Volume
from voxlight.data.tables import BASELINE
from voxlight.estimate.cleaning import Scale
from voxlight.estimate.glm import EXTREME_VIF
from voxlight.recordings.cleaning import clean_runs
from voxlight.recordings.estimation import Method, Reference, estimate_trials
from voxlight.recordings.run import Run
from voxlight.recordings.trials import Unlabelled, plan_trials, sample_table


@dataclass(frozen=True, eq=False, repr=False)
class Series:
    """The time series of a mask's voxels in some runs, as made by `load_series`.

    Attributes
    ----------
    runs : tuple of Run
    space : Volume
    notes : tuple of Note
        What has been done and chosen so far.
    """

    runs: tuple[Run, ...]
    space: Volume
    notes: tuple[Note, ...] = ()

    def clean(self, *, detrend: int = 2, scale: Scale | Literal["auto"] = "auto") -> "Series":
        """Remove the drift from each run, and scale each voxel.

        Parameters
        ----------
        detrend : int
            The order of the polynomial to remove. With 0, only the mean goes.
        scale : {"auto", "percent", "zscore", None}
            "auto" is percent signal change, unless the data are already centred and so have none.

        Returns
        -------
        series : Series
            A clean copy.
        """
        runs, notes = clean_runs(self.runs, detrend, scale)
        return replace(self, runs=runs, notes=(*self.notes, *notes))

    def estimate(
        self,
        *,
        blocks: bool | str | None = None,
        method: Method = "auto",
        reference: Reference = "auto",
        baseline: str | Sequence[str] | None = BASELINE,
        unlabelled: Unlabelled = "auto",
        max_vif: float = EXTREME_VIF,
    ) -> Patterns:
        """Estimate one pattern for each trial or block, with SPM's canonical HRF.

        A series that has not been cleaned is first cleaned with the defaults.

        Parameters
        ----------
        blocks : bool or str, optional
            Whether neighbouring events with one label are merged into a block, or the column that
            numbers the blocks. The default merges them where the design clearly is one of blocks.
        method : {"auto", "glm", "lss"}
            One GLM for each run, or least-squares-separate. "auto" follows the timing.
        reference : {"auto", "baseline", "run"}
            What responses are measured from: the time between events, or the mean response of the run.
            "auto" is the baseline, unless the events leave almost none.
        baseline : str, list of str, or None
            The labels of events that are neither modelled nor estimated.
        unlabelled : {"auto", "model", "ignore"}
            Whether events without a label are modelled. They never get an estimate. "auto" models them,
            unless they fill the time between the others.
        max_vif : float
            The variance inflation above which an estimate is refused.

        Returns
        -------
        patterns : Patterns
            In time order within runs. The samples have the columns ``condition``, ``run``, ``onset`` and
            ``duration``, ``subject`` and ``session`` where known, and the events' other columns.
        """
        trials, trial_notes = plan_trials(self.runs, blocks, baseline, unlabelled)
        clean = self.clean() if self.runs[0].removed is None else self
        data, notes = estimate_trials(clean.runs, trials, method, reference, max_vif)
        samples = sample_table(trials.wanted, self.runs)
        return Patterns(data, samples, space=self.space, notes=(*clean.notes, *trial_notes, *notes))

    def __repr__(self) -> str:
        n_volumes = sum(len(run.data) for run in self.runs)
        return f"Series({len(self.runs)} runs, {n_volumes} volumes × {len(self.space.voxels)} voxels)"
