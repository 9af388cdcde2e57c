"""Do subjects' markers follow their symptoms? The group analysis of Coutanche et al. (2011)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.groups.chance import group
from voxlight.analyses.groups.cohort import Subject, align, by_subject, check_alike, gather
from voxlight.analyses.groups.comparisons import Columns, compare_groups, correlate
from voxlight.analyses.groups.inference import Options
from voxlight.analyses.groups.people import as_names, match
from voxlight.analyses.groups.score_tables import correlate_all, reliability, table_one
from voxlight.data.errors import InputError, listing, unknown
from voxlight.data.notes import Note
from voxlight.data.space import Volume
from voxlight.data.tables import as_text, column
from voxlight.io.images import open_image
from voxlight.jit.vectors import Floats
from voxlight.results.markers import Markers
from voxlight.results.symptoms import SymptomsResult

_METHOD = (
    "Across subjects, each region's measures were related to each score by Pearson's, Spearman's and the 20% "
    "Winsorized correlation, and by leave-one-subject-out prediction, with {:,} permutations of the score. "
    "Accuracy and the univariate measure were compared by Williams's test, and corrected together over regions "
    "and scores by the largest |r|."
)


def symptoms(
    markers: Any,
    participants: Any,
    scores: str | Sequence[str],
    *,
    nuisance: Columns = None,
    by: str | None = None,
    among: Any = None,
    anatomy: Any = None,
    correction: str = "max",
    cluster_p: float | None = None,
    n_permutations: int = 10_000,
    seed: int = 0,
    workers: int | None = None,
) -> SymptomsResult:
    """Relate each region's accuracy, univariate measure and pattern correlations to clinical scores.

    Parameters
    ----------
    markers : dict from subject to Markers, or list
        Results of `markers`, or their folders.
    participants : path, DataFrame or dict of columns
    scores : str or list of str
        Its columns of clinical scores. A subject that lacks one is left out of that score's tests. Searchlights are
        correlated with the first.
    nuisance : str or list of str, optional
        Columns such as motion, age, IQ and SNR. Each is treated like a score, and all are partialled out of the scores.
    by : str, optional
        The column of groups. Two groups are compared.
    among : optional
        The group within which to correlate. By default everyone with the score.
    anatomy : image, optional
        A background for the figure of regions.
    correction, cluster_p
        For the searchlights, as for `group`.
    n_permutations, seed, workers
        As for `decode`.

    Returns
    -------
    result : SymptomsResult
    """
    options, scores, nuisance = (
        Options.check(correction, cluster_p, n_permutations, seed, workers),
        as_names(scores),
        as_names(nuisance),
    )
    each = by_subject(markers, "markers")
    if odd := [name for name, item in each.items() if not isinstance(item, Markers)]:
        raise InputError(
            f"The results of subjects {listing(odd)} are not Markers. Make them with vx.markers, or use correlate."
        )
    if not scores or set(scores) & set(nuisance):
        raise InputError(
            f"scores is {scores} and nuisance is {nuisance}. Give at least one score, that is not a nuisance."
        )
    cohort, (everyone, notes) = gather(each), match(participants, each)
    labels = (
        pd.Series("all", everyone.index)
        if by is None
        else column(everyone, by, "the participants").map(as_text, na_action="ignore")
    )
    people = everyone if among is None else everyone[labels == _check_group(among, labels, by)]
    measures = pd.concat(
        {name: item.measures.loc[list(cohort.names or ())] for name, item in each.items()}, names=["subject"]
    )
    correlations, remarks = correlate_all(measures, people, scores, nuisance, options)
    shared: dict[str, Any] = {
        "n_permutations": options.n_permutations,
        "seed": options.seed,
        "workers": options.workers,
    }
    mapped = people[column(people, scores[0]).notna()]
    first = next(iter(each.values()))
    if not first.maps and correction != "max":
        raise InputError(
            f"correction={correction!r} is for searchlights, but the markers have none. Give them radii_voxels."
        )
    maps = {
        name: correlate(
            _maps(each, name, mapped), mapped, scores[0], correction=correction, cluster_p=cluster_p, **shared
        )
        for name in first.maps
    }
    space, regions = _region_maps(each, cohort.names or ())
    own = [
        note
        for note in first.notes
        if note.kind == "method" and note.topic in ("Folds", "Markers", "Permutations", "Model")
    ]
    cautions = dict.fromkeys(note for item in each.values() for note in item.notes if note.kind == "warning")
    return SymptomsResult(
        measures=measures.reset_index().assign(group=lambda table: labels[table["subject"]].to_numpy()),
        scores=pd.DataFrame({name: pd.to_numeric(column(people, name)) for name in scores}).rename_axis("subject"),
        correlations=correlations,
        table=table_one(correlations, measures, people),
        reliability=reliability(measures),
        above_chance=group(each, **shared),
        between=compare_groups(each, everyone, by, **shared) if by is not None and labels.nunique() == 2 else None,
        maps=maps,
        space=space,
        regions=regions,
        anatomy=_background(anatomy, space),
        notes=(
            *own,
            *cautions,
            *cohort.notes,
            *check_alike(cohort),
            *notes,
            *remarks,
            Note("method", "Symptoms", _METHOD.format(options.n_permutations)),
        ),
        settings={
            "scores": scores,
            "nuisance": nuisance,
            "by": by,
            "among": among,
            "n_labelings": options.n_permutations,
            "seed": options.seed,
        },
    )


def _check_group(among: Any, labels: pd.Series, by: str | None) -> str:
    if by is None:
        raise InputError(f"among={among!r} names a group, but no column of groups is given. Add by=.")
    if as_text(among) not in set(labels):
        raise unknown("group", among, labels.dropna().unique(), f"column {by!r}")
    return as_text(among)


def _maps(each: dict[str, Markers], name: str, people: pd.DataFrame) -> dict[str, Any]:
    if lacking := [subject for subject in people.index if name not in each[subject].maps]:
        raise InputError(
            f"Subjects {listing(lacking)} lack the map {name!r}. Give every subject the same radii_voxels."
        )
    return {subject: each[subject].to_image(name) for subject in people.index}


def _region_maps(each: dict[str, Markers], names: Sequence[str]) -> tuple[Volume | None, dict[str, np.ndarray]]:
    """Give the subjects' common grid, if they have one, and the voxels where half of them have each region."""
    spaces = [item.space for item in each.values()]
    if not all(isinstance(space, Volume) for space in spaces):
        return None, {}
    try:
        space = align(
            {name: Subject(np.zeros(item.space.n_features), None, item.space) for name, item in each.items()}
        ).space
    except InputError:
        return None, {}

    members: dict[str, list[np.ndarray]] = {name: [] for name in names}
    for item in each.values():
        shared = space.mask[item.space.mask]
        places = np.where(shared, np.cumsum(shared), 0)  # from 1, among the voxels that all share
        for name in names:
            members[name].append(places[item.decoding[name].features])
    counts = (np.bincount(np.concatenate(own), minlength=space.n_features + 1)[1:] for own in members.values())
    return space, {name: 2 * count >= len(each) for name, count in zip(names, counts, strict=True)}


def _background(anatomy: Any, space: Volume | None) -> Floats | None:
    if anatomy is None:
        return None
    if space is None:
        raise InputError("anatomy is a background for regions, but the subjects share no voxel grid. Remove it.")
    from nibabel.funcs import squeeze_image
    from nibabel.processing import resample_from_to

    scan = open_image(anatomy, "anatomy")
    if scan.n_volumes != 1:
        raise InputError(f"{scan.name} has {scan.n_volumes} volumes. Give one 3-D image as the anatomy.")
    image = resample_from_to(squeeze_image(scan.image), (space.mask.shape, space.affine), order=1)
    return np.nan_to_num(image.get_fdata(dtype=np.float32)[space.mask])
