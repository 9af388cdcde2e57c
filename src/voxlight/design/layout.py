"""How the decoded samples are laid out in subjects, sessions, runs and blocks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from voxlight.data.errors import InputError, listing
from voxlight.data.tables import RUN_KEY, as_text, complete
from voxlight.design.blocks import find_blocks
from voxlight.design.classes import Classes, number_values
from voxlight.design.groups import Groups, crossed, firsts


@dataclass(frozen=True, eq=False)
class Layout:
    """The decoded samples. Each array has a value for each of them."""

    samples: pd.DataFrame
    """Their rows of the table, indexed by row number."""
    n_rows: int
    """The length of the whole table."""
    codes: Groups
    blocks: Groups
    runs: Groups
    sessions: Groups
    subjects: Groups
    order: NDArray[np.intp]
    """The samples sorted by run, and by time within runs."""
    run_names: list[str]

    @property
    def subject(self) -> str | None:
        """The subject, if the samples name exactly one."""
        names = {as_text(name) for name in self.samples["subject"].dropna()} if "subject" in self.samples else set()
        return names.pop() if len(names) == 1 else None

    @property
    def block_starts(self) -> NDArray[np.intp]:
        """The first sample of each block, by run and time."""
        return self.order[firsts(crossed(self.blocks[self.order]))]

    @property
    def times_s(self) -> NDArray[np.float64]:
        """The onsets, or zeros if some are not known."""
        return onsets(self.samples, np.arange(len(self.codes)))

    def levels(self, name: str) -> tuple[Groups, list[str]]:
        """Number and spell the values of a column. A run is keyed by subject, session and run."""
        if name == "run" and "run" in self.samples:
            return self.runs, self.run_names
        return _complete(self.samples, name)


def lay_out(samples: pd.DataFrame, classes: Classes, pool_subjects: bool) -> Layout:
    """Find the structure of the samples that have a class."""
    rows = np.flatnonzero(classes.codes >= 0)
    chosen, everywhere = samples.iloc[rows], np.zeros(len(samples), np.intp)
    # A subject or session that is missing throughout is one that the study does not have.
    keys = [key for key in RUN_KEY if key in samples and (key == "run" or chosen[key].notna().any())]
    parts = {key: _complete(chosen, key) for key in keys}
    if "subject" in parts and len(parts["subject"][1]) > 1 and not pool_subjects:
        raise InputError(
            f"The samples come from several subjects ({listing(parts['subject'][1])}), whose patterns are not "
            "pooled unless you ask. Analyse each subject alone, or give pool_subjects=True or folds='subject'."
        )
    subjects, sessions, runs = (
        crossed(everywhere[rows], *(parts[key][0] for key in RUN_KEY[:depth] if key in parts)) for depth in (1, 2, 3)
    )
    all_runs = crossed(everywhere, *(number_values(samples[key])[0] for key in keys))
    order = np.lexsort((onsets(samples, rows), all_runs))
    if "block" in samples and chosen["block"].notna().any():
        blocks = crossed(runs, _complete(chosen, "block")[0])
    else:
        blocks = crossed(find_blocks(classes.labels, all_runs, order)[rows])
    place = np.argsort(order)[rows]
    return Layout(
        chosen,
        len(samples),
        classes.codes[rows],
        blocks,
        runs,
        sessions,
        subjects,
        np.argsort(place),
        _name_runs(parts, runs),
    )


def onsets(samples: pd.DataFrame, rows: NDArray[np.intp]) -> NDArray[np.float64]:
    """Give the onset column if the given rows all have a number there, and else zeros."""
    if "onset" in samples:
        times = pd.to_numeric(samples["onset"], errors="coerce").to_numpy(float, na_value=np.nan)
        if np.isfinite(times[rows]).all():
            return times
    return np.zeros(len(samples))


def _complete(samples: pd.DataFrame, name: str) -> tuple[Groups, list[str]]:
    return number_values(complete(samples, name))


def _name_runs(parts: dict[str, tuple[Groups, list[str]]], runs: Groups) -> list[str]:
    shown = {key: part for key, part in parts.items() if len(part[1]) > 1 or key == "run"}
    prefix = {"subject": "sub-", "session": "ses-", "run": "run-" if len(shown) > 1 else ""}
    names = (" ".join(prefix[key] + text[codes[i]] for key, (codes, text) in shown.items()) for i in firsts(runs))
    return [name or "all" for name in names]
