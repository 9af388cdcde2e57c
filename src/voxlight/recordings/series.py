"""Series: BOLD runs with their events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from voxlight.data.errors import positive_number
from voxlight.data.notes import Note, warn
from voxlight.data.origins import Sources
from voxlight.data.patterns import Patterns
from voxlight.data.subsets import choose_features, choose_rows
from voxlight.data.surface import Space
from voxlight.data.tables import BASELINE, is_task
from voxlight.estimate.cleaning import Scale
from voxlight.estimate.glm import EXTREME_VIF
from voxlight.estimate.hrf import HRF, choose_hrf
from voxlight.recordings.cleaning import Cleaning, clean_runs
from voxlight.recordings.deconvolution import Responses, deconvolve, own_response
from voxlight.recordings.estimation import Estimates, Fitting, Method, Per, Reference, estimate_trials
from voxlight.recordings.nuisance import Removal
from voxlight.recordings.residuals import Residuals, fit_residuals
from voxlight.recordings.run import Run
from voxlight.recordings.sampling import Labelling, lag_matrices, single_volumes, window_means
from voxlight.recordings.trials import Trials, Unlabelled, plan_trials, sample_table, seconds, set_aside_unrecorded

Blocks = bool | str | None
Baseline = str | Sequence[str] | None

_OWN_RESPONSE_S = 20.0


@dataclass(frozen=True, eq=False, repr=False)
class Series:
    """The time series of a mask's voxels in some runs, as made by `load_series`.

    Attributes
    ----------
    runs : tuple of Run
    space : Space
    notes : tuple of Note
        What has been done and chosen so far.
    """

    runs: tuple[Run, ...]
    space: Space
    notes: tuple[Note, ...] = ()

    @property
    def sources(self) -> Sources:
        """What identifies the runs, with a row for each event."""
        places = np.repeat(range(len(self.runs)), [len(run.events) for run in self.runs])
        return Sources(np.array([run.mark for run in self.runs]), places)

    def select(self, runs: Any = None, *, features: Any = None) -> "Series":
        """Keep some runs, some voxels, or both.

        Parameters
        ----------
        runs : number, list of numbers, or dict, optional
            Values of ``run``, or a dict such as ``{"session": 1, "run": [1, 2]}``.
        features : Region, dict or array, optional
            As in `Patterns.select`.
        """
        keys = pd.DataFrame([dict(run.key) for run in self.runs])
        places = choose_rows(runs if runs is None or isinstance(runs, Mapping) else {"run": runs}, keys, "run")
        kept = replace(self, runs=tuple(self.runs[i] for i in places))
        if len(places) < len(keys):
            kept = kept._noting(Note("method", "Selection", f"Of {len(keys)} runs, {len(places)} were kept."))
        if features is None:
            return kept
        events = pd.concat([run.events for run in kept.runs], ignore_index=True)
        task = is_task(events)
        sources = replace(kept.sources, rows=kept.sources.rows[task])
        columns, notes = choose_features(features, self.space.describe(), self.space, sources, events[task])
        note = Note("method", "Selection", f"Of {self.space.n_features:,} features, {len(columns):,} were kept.")
        return kept._within(columns)._noting(*notes, note)

    def clean(
        self,
        *,
        drop_volumes: int | Sequence[int] = 0,
        despike: bool = False,
        smooth_fwhm_mm: float | None = None,
        detrend: int = 2,
        high_pass_hz: float | None = None,
        confounds: bool | str | Sequence[str] | None = None,
        censor: bool | Mapping[str, float] | Sequence[Any] | None = None,
        scale: Scale | Literal["auto"] = "auto",
        against: str = "run",
        settle_s: float | None = None,
    ) -> "Series":
        """Remove drift and confounds from each run, and scale each voxel.

        The steps come in the order of the options. Drift, slow cosines, confounds and censored volumes
        are removed in one regression, and later from the design too.

        Parameters
        ----------
        drop_volumes : int, or one for each run
            How many first volumes to drop. Onsets still count from the first volume of the image.
        despike : bool
            Compress values that lie far from a smooth curve through the voxel's time series.
        smooth_fwhm_mm : float, optional
            Smooth each volume within the mask, with a Gaussian of this full width at half maximum.
        detrend : int
            The order of the polynomial to remove, Chebyshev's or any other. With 0, only the mean goes.
        high_pass_hz : float, optional
            Remove the discrete cosines up to this frequency.
        confounds : bool or names, optional
            Which of the loaded confounds to remove. The default is all.
        censor : bool, dict, or a list with an entry for each run, optional
            The loaded outliers are censored unless this is False. A dict adds the volumes at which a
            loaded confound's size is above a limit, and a list adds numbered or flagged volumes.
        scale : {"auto", "percent", "mean100", "zscore", None}
            "auto" is percent signal change, unless the data are already centred and so have none.
            "mean100" is percent of the mean, capped at 200.
        against : str
            Where the mean and standard deviation are taken: over the "run", in "rest", or in rest
            and the events of the label given.
        settle_s : float, optional
            How long after an event rest begins; 6 s unless given.

        Returns
        -------
        series : Series
            A clean copy.
        """
        removal = Removal(detrend, high_pass_hz, confounds, censor, against, settle_s)
        runs, notes = clean_runs(self.runs, self.space, Cleaning(drop_volumes, despike, smooth_fwhm_mm, removal, scale))
        return replace(self, runs=runs)._noting(*notes)

    def estimate(
        self,
        *,
        per: Per = "event",
        hrf: Any = "spm",
        blocks: Blocks = None,
        method: Method = "auto",
        reference: Reference = "auto",
        baseline: Baseline = BASELINE,
        unlabelled: Unlabelled = "auto",
        max_vif: float = EXTREME_VIF,
    ) -> Patterns:
        """Estimate one pattern for each trial or block, by a general linear model.

        A series that has not been cleaned is first cleaned with the defaults.

        Parameters
        ----------
        per : {"event", "condition"}
            A pattern for each trial or block, or one for each condition in each run.
        hrf : name, function, pair of arrays, or HRF
            "spm", "glover" or "mion"; a function of seconds; ``(times_s, values)``; the result of
            `own_hrf`; or "own", which is `own_hrf` of all the voxels.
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
            ``duration``, ``subject`` and ``session`` where known, and the events' other columns. The
            features have ``r2``, ``fsnr`` and ``tsnr``.
        """
        fitting = Fitting(per, method, reference, max_vif)
        clean, trials, response = self.with_hrf(hrf, blocks, baseline, unlabelled)
        trials, notes = set_aside_unrecorded(trials, clean.runs, response)
        return clean._noting(*notes)._patterns(estimate_trials(clean.runs, trials, response, fitting))

    def residuals(self, *, hrf: Any = "spm", blocks: Blocks = None, baseline: Baseline = BASELINE) -> Residuals:
        """Give what a GLM of each condition in each run leaves, as the ``noise`` of `rsa`.

        The options are as in `estimate`. The result has ``data``, of shape (n_volumes, n_voxels), and its ``dof``.
        """
        clean, trials, response = self.with_hrf(hrf, blocks, baseline)
        return fit_residuals(clean.runs, trials, response)

    def window_means(
        self, window_s: tuple[float, float], *, blocks: Blocks = None, baseline: Baseline = BASELINE
    ) -> Patterns:
        """Make a pattern for each trial or block, as each voxel's mean over a window of time.

        ``window_s`` is a start and a stop in seconds from the onset. A voxel's acquisitions count from the
        start up to, but not at, the stop. ``blocks`` and ``baseline`` are as in `estimate`.
        """
        window = seconds("window_s", window_s, 2)
        clean, trials = self._with_trials(blocks, baseline)
        return clean._patterns(window_means(clean.runs, trials, window))

    def volumes(
        self,
        *,
        shift_s: float | None = None,
        threshold: float | None = None,
        hrf: Any = None,
        trim: tuple[int, int] = (0, 0),
        average: bool = False,
        blocks: Blocks = None,
        baseline: Baseline = BASELINE,
    ) -> Patterns:
        """Make a pattern of each volume that belongs to one trial or block.

        Parameters
        ----------
        shift_s : float, optional
            An event's volumes are those acquired during it, this much later; 5 s unless given.
        threshold : float, optional
            In place of a shift, they are those where its predicted response reaches this share of its peak.
        hrf : optional
            The HRF of that prediction, as in `estimate`; SPM's unless given.
        trim : two ints
            How many volumes to cut from the start and from the end of each event.
        average : bool
            Make one pattern for each event, the mean of its volumes.
        blocks, baseline
            As in `estimate`.

        Returns
        -------
        patterns : Patterns
            The samples have ``block``, which permutations move whole; ``volume``, counted from 0 in the
            image; ``onset``, the volume's time; and ``events_onset``.
        """
        own = isinstance(hrf, str) and hrf == "own"
        labelling = Labelling.of(shift_s, threshold, "spm" if own else hrf, trim)
        clean, trials = self._with_trials(blocks, baseline)
        if own:
            labelling = replace(labelling, hrf=clean._own_response(trials, None))
        return clean._patterns(single_volumes(clean.runs, trials, labelling, average))

    def lags(self, lags_s: Sequence[float], *, blocks: Blocks = None, baseline: Baseline = BASELINE) -> Patterns:
        """Make a voxel × lag matrix for each trial, interpolated linearly at each slice's acquisition times.

        The matrices are flattened with the lag varying fastest, so any model can decode them. The features
        have ``voxel``, its number in the series' space, and ``lag_s``, and `Patterns.as_matrices` gives the
        array of shape (n_samples, n_voxels, n_lags). ``blocks`` and ``baseline`` are as in `estimate`.
        """
        lags = seconds("lags_s", lags_s)
        clean, trials = self._with_trials(blocks, baseline)
        return clean._patterns(lag_matrices(clean.runs, trials, lags), lags)

    def deconvolve(
        self,
        window_s: tuple[float, float] = (0, 24),
        *,
        step_s: float | None = None,
        by: str | None = "condition",
        region: Any = None,
        blocks: Blocks = None,
        baseline: Baseline = BASELINE,
    ) -> Responses:
        """Estimate the time course of the response to each condition, assuming no shape (FIR).

        Parameters
        ----------
        window_s : two floats
            The start and stop, in seconds from the onset.
        step_s : float, optional
            The width of a bin; the repetition time unless given.
        by : str or None
            The column of the events whose values each get a time course, or None for one common to all.
        region : Region, mask image or array over the features, optional
            Deconvolve the mean of these voxels, in place of each voxel.
        blocks, baseline
            As in `estimate`.
        """
        window = seconds("window_s", window_s, 2)
        clean, trials = self._with_trials(blocks, baseline)
        clean = clean.select(features=region)
        responses = deconvolve(clean.runs, trials, window, step_s, by, region is not None)
        return replace(responses, space=self.space if region is None else None, notes=clean.notes + responses.notes)

    def own_hrf(
        self, region: Any = None, *, length_s: float | None = None, blocks: Blocks = None, baseline: Baseline = BASELINE
    ) -> HRF:
        """Deconvolve a region's mean response to all events, for use as ``estimate(hrf=)``. It uses no labels.

        ``length_s`` is the events' duration plus 20 s unless given, or their spacing if that is fixed and less.
        """
        length = None if length_s is None else positive_number("length_s", length_s)
        clean, trials = self._with_trials(blocks, baseline)
        return clean.select(features=region)._own_response(trials, length)

    def with_hrf(
        self, hrf: Any, blocks: Blocks, baseline: Baseline, unlabelled: Unlabelled = "auto"
    ) -> tuple["Series", Trials, HRF]:
        """Give what a model of the series starts from: the clean series, its trials or blocks, and the HRF."""
        response = None if isinstance(hrf, str) and hrf == "own" else choose_hrf(hrf)
        clean, trials = self._with_trials(blocks, baseline, unlabelled)
        return clean, trials, response or clean._own_response(trials, None)

    def _with_trials(
        self, blocks: Blocks, baseline: Baseline, unlabelled: Unlabelled = "auto"
    ) -> tuple["Series", Trials]:
        """Find the trials or blocks, and give them with the series, cleaned with the defaults if it is not yet."""
        trials, notes = plan_trials(self.runs, blocks, baseline, unlabelled)
        return (self.clean() if self.runs[0].removed is None else self)._noting(*notes), trials

    def _own_response(self, trials: Trials, length_s: float | None) -> HRF:
        if length_s is None:
            length_s = trials.wanted.duration.max() + _OWN_RESPONSE_S
            steps, tr = trials.wanted.onset.groupby(level=0).diff().dropna(), max(run.tr for run in self.runs)
            if len(steps) and np.ptp(steps) < tr:
                # Bins that cover a whole fixed period add up to the constant, which cleaning removed.
                length_s = min(length_s, max(steps.min() - tr, tr))
        return own_response(self.runs, trials, length_s)

    def _noting(self, *notes: Note) -> "Series":
        return replace(self, notes=(*self.notes, *notes))

    def _within(self, columns: np.ndarray) -> "Series":
        runs = []
        for run in self.runs:
            arrays = {name: getattr(run, name) for name in ("data", "slice_times_s", "tsnr", "raw_mark", "raw_mean")}
            runs.append(replace(run, **{name: own[..., columns] for name, own in arrays.items() if own is not None}))
        space = self.space.subset(np.isin(np.arange(self.space.n_features), columns))
        return replace(self, runs=tuple(runs), space=space)

    def _patterns(self, estimates: Estimates, lags_s: np.ndarray | None = None) -> Patterns:
        places, notes = estimates.rows.index.to_numpy(), [*self.notes, *estimates.notes]
        if idle := [run.name for i, run in enumerate(self.runs) if i not in places]:
            notes.append(warn("events", f"{len(idle)} runs had no event to estimate, and were left out: {idle[0]}."))
        tsnr = np.mean([np.asarray(self.runs[i].tsnr) for i in np.unique(places)], axis=0)
        features, marks = self.space.describe().assign(**estimates.quality, tsnr=tsnr), self.sources.marks
        if lags_s is not None:
            voxels = np.repeat(features.index, len(lags_s))
            features = features.iloc[voxels].assign(voxel=voxels, lag_s=np.resize(lags_s, len(voxels)))
            marks = marks[:, voxels]
        samples, space = sample_table(estimates.rows, self.runs), self.space if lags_s is None else None
        return Patterns(estimates.data, samples, features, space=space, notes=notes, sources=Sources(marks, places))

    def __repr__(self) -> str:
        n_volumes = sum(len(run.data) for run in self.runs)
        return f"Series({len(self.runs)} runs, {n_volumes} volumes × {self.space.n_features} voxels)"
