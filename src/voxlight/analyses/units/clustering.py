"""Are neighbouring units tuned alike?"""

from dataclasses import dataclass
from math import factorial
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.units.responses import Responding, Responses, check_subject, gather_responses, in_halves
from voxlight.data.errors import InputError, listing, positive_number, whole_number
from voxlight.data.notes import Note, warn
from voxlight.design.classes import ClassChoice
from voxlight.design.plan import MAX_PERMUTATIONS
from voxlight.jit.vectors import Floats, Ints
from voxlight.report.wording import ALPHA
from voxlight.results.units.clustering import ClusteringResult
from voxlight.stats.neighbors import EARLY, LATE, WHOLE, fisher_z, shuffled_means
from voxlight.stats.nulls import null_band, p_above, p_corrected

MAX_PAIRS = 1_000_000


def clustering(
    responses: Responding,
    target: str = "condition",
    *,
    distance_mm: float = 1.0,
    within: Any = None,
    classes: ClassChoice = None,
    rois: Any = None,
    n_permutations: int = 1000,
    seed: int = 0,
    pool_subjects: bool = False,
) -> ClusteringResult:
    """Correlate the tuning curves of units that lie close on one penetration, and test their mean Fisher z.

    Two units that were recorded together are compared on different halves of their trials, as noise that they
    share would look like shared tuning.

    Parameters
    ----------
    responses : Rates
        Whose units have ``depth_mm``, and ``penetration`` unless each session is one.
    target : str
        With at least 3 classes.
    distance_mm : float
        The greatest difference in depth between neighbours, inclusive.
    within : column or columns, optional
        Other factors of the design, whose levels count equally in each tuning curve.
    classes, rois, n_permutations, seed, pool_subjects
        As for `decode`.

    Returns
    -------
    result : ClusteringResult
    """
    reach = positive_number("distance_mm", distance_mm)
    count = whole_number("n_permutations", n_permutations, 0, MAX_PERMUTATIONS)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    data = gather_responses(responses, target, classes, within, rois, 2)
    subject, k = check_subject(data.trials, data.classes, pool_subjects), len(data.classes.names)
    if k < 3:
        raise InputError("Tuning curves of 2 classes always correlate by 1 or -1. Give a target with at least 3.")
    sites, notes = _find_sites(data)
    found = {name: _list_pairs(sites.iloc[own].dropna(), reach) for name, own in data.regions.items()}
    if empty := [name for name, pairs in found.items() if not len(pairs)]:
        text = f"No two usable units of {listing(empty)} lie on one penetration within {reach:g} mm."
        if len(empty) == len(found):
            raise InputError(f"{text} Check the units' penetration and depth_mm, or raise distance_mm.")
        notes.append(warn("Regions", f"{text} Those regions were left out."))
    found, curves = {name: pairs for name, pairs in found.items() if len(pairs)}, _Curves.of(data)
    means = np.array([curves.shuffled(pairs, data.regions[name], count, rng) for name, pairs in found.items()]).T
    pairs = pd.concat([_describe(name, own, curves, data, sites) for name, own in found.items()], ignore_index=True)
    fewest = min(len(np.unique(curves.sessions[own])) for own in found.values())
    smallest = max(1 / (count + 1), 1 / factorial(min(k, 10)) if fewest == 1 else 0) if count else None
    settings = data.settings(subject=subject, within=within, distance_mm=reach, n_permutations=count, seed=seed)
    settings |= {"n_labelings": count, "exact": False, "smallest_p": smallest}
    notes += _notes(settings, bool(pairs["together"].any()))
    return ClusteringResult(table=_tabulate(pairs, means), pairs=pairs, notes=(*data.notes, *notes), settings=settings)


def _find_sites(data: Responses) -> tuple[pd.DataFrame, list[Note]]:
    units, notes = data.features, []
    if not data.are_units or units["depth_mm"].isna().all():
        raise InputError(
            "Clustering needs units with a depth. Give them depth_mm and penetration in a table, with units=."
        )
    tracks = units["penetration"]
    if tracks.isna().all():
        tracks = units["session"]
        notes.append(Note("choice", "Units", "Each session was taken as one penetration. Name others with units=."))
    if "subject" in units:
        tracks = tracks.where(tracks.isna(), units["subject"].astype(str) + "/" + tracks.astype(str))
    sites = pd.DataFrame({"penetration": tracks, "depth_mm": units["depth_mm"].astype(float)})
    if unplaced := int(sites.isna().any(axis="columns").sum()):
        notes.append(warn("Units", f"{unplaced:,} units have no depth or no penetration, and so no neighbours."))
    return sites, notes


def _list_pairs(sites: pd.DataFrame, reach: float) -> Ints:
    """List the pairs of neighbours, the shallower first."""
    if not len(sites):
        return np.empty((0, 2), np.intp)
    # Laid end to end, with more than the reach between them, the penetrations make one line.
    depths, reach = sites["depth_mm"].to_numpy(), min(reach, np.ptp(sites["depth_mm"]))
    line = depths + pd.factorize(sites["penetration"])[0] * (np.ptp(depths) + reach + 1)
    order, places = np.argsort(line, kind="stable"), np.arange(len(line))
    counts = line[order].searchsorted(line[order] + reach + 1e-9) - places - 1
    if counts.sum() > MAX_PAIRS:
        raise InputError(f"There are over {MAX_PAIRS:,} pairs of neighbours, which is the limit. Lower distance_mm.")
    later = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts - places - 1, counts)
    return sites.index.to_numpy()[order][np.column_stack([places.repeat(counts), later])]


@dataclass(frozen=True, eq=False)
class _Curves:
    values: Floats  # (3, n_units, n_classes): from all trials and from each half, with mean 0 and length 1
    sessions: Ints

    @classmethod
    def of(cls, data: Responses) -> "_Curves":
        codes, k, rows = data.classes.codes, len(data.classes.names), np.flatnonzero(data.classes.codes >= 0)
        halves, values = np.zeros(len(codes), np.intp), np.zeros((3, len(data.features), k))
        sessions = pd.factorize(data.trials["session"])[0] if "session" in data.trials else np.zeros_like(codes)
        cells = np.ravel_multi_index(own := (sessions[rows], codes[rows], data.strata[rows]), np.max(own, axis=1) + 1)
        halves[rows] = in_halves(pd.factorize(cells, sort=True)[0])
        for part, kept in enumerate((True, halves == 0, halves == 1)):
            owners, means = data.level_means(kept)
            # Each level counts equally, and a cell that has no trial is taken to be at its level's mean.
            np.add.at(values[part], owners, np.nan_to_num(means - np.nanmean(means, axis=1, keepdims=True)))
        lengths = np.linalg.norm(values, axis=2, keepdims=True)
        values /= np.where(lengths > 1e-9 * lengths.max(axis=0), lengths, np.inf)
        return cls(values, pd.factorize(data.features["session"])[0])

    def parts(self, pairs: Ints) -> Ints:
        """Say which of its curves each unit of each pair gives."""
        together = self.sessions[pairs[..., 0]] == self.sessions[pairs[..., 1]]
        return np.where(together[..., None], (EARLY, LATE), WHOLE)

    def z(self, pairs: Ints) -> Floats:
        """Give each pair's Fisher z."""
        return fisher_z(self.values, self.parts(pairs), pairs)

    def shuffled(self, pairs: Ints, units: Ints, count: int, rng: np.random.Generator) -> Floats:
        """Give the mean z, true and then shuffled: of labels, and of which of a region's units lies where."""
        curves, sessions = np.ascontiguousarray(self.values[:, units]), pd.factorize(self.sessions[units])[0]
        null = shuffled_means(curves, self.parts(pairs), units.searchsorted(pairs), sessions, count, rng)
        return np.vstack([[self.z(pairs).mean()] * 2, null]).T


def _describe(region: str, pairs: Ints, curves: _Curves, data: Responses, sites: pd.DataFrame) -> pd.DataFrame:
    names, z = data.features["unit"].to_numpy()[pairs], curves.z(pairs)
    columns = {"region": region, "penetration": sites["penetration"].to_numpy()[pairs[:, 0]].astype(str)}
    columns |= {
        "first": names[:, 0],
        "second": names[:, 1],
        "distance_mm": np.ptp(sites["depth_mm"].to_numpy()[pairs], axis=1),
    }
    return pd.DataFrame(columns | {"together": curves.parts(pairs)[:, 0] != WHOLE, "r": np.tanh(z), "z": z})


def _tabulate(pairs: pd.DataFrame, means: Floats) -> pd.DataFrame:
    """``means`` has shape (n_labelings, 2, n_regions)."""
    table = pairs.groupby("region", sort=False).agg(n_pairs=("z", "size"), n_penetrations=("penetration", "nunique"))
    labels, places = means[:, 0], means[:, 1]
    low, high = null_band(labels)
    tests: dict[str, Any] = {"p_value": p_above(labels), "p_fwe": p_corrected(labels)}
    tests |= {"z_anywhere": places[1:].mean(axis=0) if len(means) > 1 else np.nan}
    tests |= {"p_local": np.maximum(p_above(places), tests["p_value"])}
    return table.reset_index().assign(z=labels[0], r=np.tanh(labels[0]), null_low=low, null_high=high, **tests)


def _notes(settings: dict[str, Any], together: bool) -> list[Note]:
    text = (
        f"Clustering was the mean Fisher z of the correlations between the tuning curves of units on one penetration "
        f"within {settings['distance_mm']:g} mm."
    )
    text += " Units recorded together were compared on different halves of their trials." * together
    if count := settings["n_permutations"]:
        text += (
            f" It was tested by shuffling each unit's class labels {count:,} times (seed {settings['seed']})"
            f"{', alike for one half of the trials of units recorded together' * together}, and also by exchanging "
            "the places of a region's units."
        )
    notes = [Note("method", "Clustering", text)]
    if count and settings["smallest_p"] >= ALPHA:
        text = f"p cannot fall below {settings['smallest_p']:.3g}. It takes more permutations, classes or sessions."
        notes.append(warn("Permutations", text))
    return notes
