"""The tables that relate subjects' measures to their scores."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from voxlight.analyses.groups.inference import Options
from voxlight.analyses.groups.linear import Hypothesis
from voxlight.analyses.groups.people import complete_rows, covariate_matrix, numbers
from voxlight.data.errors import InputError
from voxlight.data.notes import Note
from voxlight.data.tables import as_numbers, column
from voxlight.jit.vectors import Floats
from voxlight.stats import correlations as stats
from voxlight.stats.permutation import p_against

MIN_SUBJECTS = 5
_TIE = 1e-9


def correlate_all(
    measures: pd.DataFrame, people: pd.DataFrame, scores: list[str], nuisance: list[str], options: Options
) -> tuple[pd.DataFrame, list[Note]]:
    """Make a row for each score, region and measure, and correct within each family of them."""
    wide = measures.drop(columns=["mean only", "odd runs", "even runs"], errors="ignore").unstack("region", sort=False)
    wide.columns.names = ["measure", "region"]
    options.check_draws(len(people))
    options.check_draws(wide.shape[1], "measures in regions")
    is_main = wide.columns.get_level_values("measure").isin(["accuracy", "univariate"])
    tables, nulls, notes = [], defaultdict(lambda: defaultdict(list)), []  # type: ignore[var-annotated]
    for name in [*scores, *nuisance]:
        rows, dropped = complete_rows(people, [name], f"the tests of {name!r}")
        if name in nuisance and np.isnan(as_numbers(column(rows, name))).all():
            continue  # a covariate of text is partialled out, but has no correlation of its own
        table, null = _correlate(wide.loc[rows.index].to_numpy(), numbers(rows, name), name, options)
        role, found = "score" if name in scores else "nuisance", {"pearson": (rows, null)}
        if nuisance and role == "score":
            adjusted, lacking = complete_rows(rows, nuisance, f"the partial correlations with {name!r}")
            test = Hypothesis(
                "correlation",
                wide.loc[adjusted.index].to_numpy(),
                covariate_matrix(adjusted, nuisance),
                numbers(adjusted, name),
            ).fit()
            null, dropped = np.abs(test.correlations(_orders(len(adjusted), options))), dropped + lacking
            table |= {
                "partial_n": len(adjusted),
                "partial": (r := test.correlations()[0]),
                "partial_p": _p(np.abs(r), null),
            }
            found["partial"] = adjusted, null
        for kind, (used, null) in found.items():
            for main in True, False:
                nulls[kind, role, main][tuple(used.index)].append(null[:, is_main == main].max(axis=1))
        tables.append(wide.columns.to_frame(index=False).assign(score=name, role=role, n=len(rows), **table))
        notes += dropped
    table = pd.concat(tables, ignore_index=True)
    for (kind, role, main), by_subjects in nulls.items():
        # Scores of the same subjects were permuted together. Across other subjects, Bonferroni's sum holds.
        family = (table["role"] == role) & (table["measure"].isin(["accuracy", "univariate"]) == main)
        sizes = table.loc[family, kind].abs().to_numpy() - _TIE
        table.loc[family, f"{kind}_p_fwe"] = np.minimum(
            sum(p_against(sizes, np.max(own, axis=0)) for own in by_subjects.values()), 1
        )
    return table, notes


def _orders(n: int, options: Options) -> np.ndarray:
    return np.random.default_rng(options.seed).permuted(np.tile(np.arange(n), (options.n_permutations, 1)), axis=1)


def _p(observed: Floats, null: Floats) -> Floats:
    return (1 + np.sum(null >= observed - _TIE, axis=0)) / (1 + len(null))


def _correlate(values: Floats, score: Floats, name: str, options: Options) -> tuple[dict[str, Any], Floats]:
    """Give the columns of one score's table, and the permuted sizes of Pearson's r."""
    from scipy.stats import rankdata

    if len(score) < MIN_SUBJECTS:
        raise InputError(f"Only {len(score)} subjects have {name!r}. A correlation needs at least {MIN_SUBJECTS}.")
    orders, nulls = _orders(len(score), options), {}
    table: dict[str, Any] = {}
    for kind, change in (
        ("pearson", np.asarray),
        ("spearman", lambda x: rankdata(x, axis=0)),
        ("winsorized", stats.winsorize),
    ):
        x, y = change(values), change(score)
        nulls[kind] = np.abs(stats.pearson(x, y[orders]))
        table |= {kind: (r := stats.pearson(x, y)), f"{kind}_p": _p(np.abs(r), nulls[kind])}
    scores = np.vstack([score, score[orders]])
    skill = np.array([stats.prediction_skill(x, scores) for x in values.T]).T
    table |= {
        "pearson_p_t": stats.correlation_p(table["pearson"], len(score) - 2),
        "skill": skill[0],
        "skill_p": _p(skill[0], skill[1:]),
    }
    return table, nulls["pearson"]


def table_one(correlations: pd.DataFrame, measures: pd.DataFrame, people: pd.DataFrame) -> pd.DataFrame:
    """Set accuracy beside the univariate measure, as the paper's Table 1 does."""
    rows, found = [], correlations[correlations["role"] == "score"]
    cells = {(row["region"], row["score"], row["measure"]): row for row in found.to_dict("records")}
    wide = measures[["accuracy", "univariate"]].unstack("region").loc[people.index]
    scored = {score: wide[column(people, score).notna()] for score in found["score"].unique()}
    for region, score in dict.fromkeys(key[:2] for key in cells):
        own = scored[score]
        row = {"region": region, "score": score, "n": len(own)}
        for name in "accuracy", "univariate":
            keys = {"r": "pearson", "p": "pearson_p_t", "p_fwe": "pearson_p_fwe"}
            row |= {f"{name}_{label}": cells[region, score, name][key] for label, key in keys.items()}
        between = stats.pearson(own["accuracy", region].to_numpy()[:, None], own["univariate", region].to_numpy())[0]
        t, p = stats.williams(row["accuracy_r"], row["univariate_r"], between, len(own))
        rows.append(row | {"williams_t": float(t), "williams_df": len(own) - 3, "williams_p": float(p)})
    return pd.DataFrame(rows)


def reliability(measures: pd.DataFrame) -> pd.DataFrame | None:
    """Correlate the accuracies of odd and even runs over subjects."""
    if "odd runs" not in measures:
        return None
    halves = measures[["odd runs", "even runs"]].dropna().groupby("region", sort=False)
    r = halves.apply(lambda own: stats.pearson(own[["odd runs"]].to_numpy(), own["even runs"].to_numpy())[0])
    return pd.DataFrame({"n": halves.size(), "split_half_r": r, "spearman_brown": (2 * r / (1 + r)).where(r > 0, 0)})
