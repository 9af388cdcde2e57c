"""Tests of differences between regions and between factors, by SciPy and statsmodels.

Each takes a table with a ``value`` for each ``region``, ``factor`` and ``item``. Classical tests pool variances.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

_ANOVA = ["effect", "within", "F", "df", "df_residual", "p_value"]


@contextmanager
def _quietly() -> Iterator[None]:
    """Constant values make libraries warn and give NaN, which `_table` turns into no evidence."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def _table(rows: list[Any], columns: list[str]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=columns).astype({"p_value": float})
    return table.assign(p_value=table["p_value"].fillna(1.0))


def _by_region(table: pd.DataFrame) -> dict[Any, np.ndarray]:
    return {name: own.to_numpy() for name, own in table.groupby("region", sort=False)["value"]}


def _f_test(table: pd.DataFrame, classical: bool) -> tuple[float, ...]:
    from statsmodels.stats.oneway import anova_oneway

    with _quietly():
        test = anova_oneway([*_by_region(table).values()], use_var="equal" if classical else "unequal")
    return test.statistic, test.df_num, test.df_denom, test.pvalue


def one_way(table: pd.DataFrame, classical: bool) -> pd.DataFrame:
    """Compare the regions within each factor."""
    factors = ((name, own) for name, own in table.groupby("factor", sort=False) if own["region"].nunique() > 1)
    return _table([("region", name, *_f_test(own, classical)) for name, own in factors], _ANOVA)


def two_way(table: pd.DataFrame, classical: bool) -> pd.DataFrame:
    """Test region, factor and their interaction, if there are several of each and every cell has values.

    Unless it is classical, items that all factors share are counted once: regions are compared by their means, and
    two factors by their differences.
    """
    counts, rows = pd.crosstab(table["region"], table["factor"]), {}
    if min(counts.shape) > 1 and counts.all(axis=None):
        rows = _linear_model(table, "C(region, Sum) * C(factor, Sum)", classical)
        wide = table.pivot(index=["region", "item"], columns="factor", values="value")
        if not classical and wide.notna().all(axis=None):
            rows["region"] = _f_test(wide.mean(axis="columns").rename("value").reset_index(), False)
            if wide.shape[1] == 2:
                differences = (wide.iloc[:, 0] - wide.iloc[:, 1]).rename("value").reset_index()
                rows["factor"] = _linear_model(differences, "C(region, Sum)", False)["Intercept"]
                rows["region × factor"] = _f_test(differences, False)
    return _table([(name, "two-way", *row) for name, row in rows.items() if name != "Intercept"], _ANOVA)


def _linear_model(table: pd.DataFrame, terms: str, classical: bool) -> dict[str, tuple[float, ...]]:
    """Give each term's F test, with type III sums of squares."""
    from statsmodels.formula.api import ols

    numbered = table.assign(**{name: pd.factorize(table[name])[0] for name in ("region", "factor") if name in table})
    with _quietly():
        fit = ols(f"value ~ {terms}", numbered).fit(cov_type="nonrobust" if classical else "HC3", use_t=True)
        tests = fit.wald_test_terms(scalar=True).table
    names = [name.replace("C(", "").replace(", Sum)", "").replace(":", " × ") for name in tests.index]
    return dict(
        zip(names, map(tuple, tests[["statistic", "df_constraint", "df_denom", "pvalue"]].to_numpy(float)), strict=True)
    )


def tukey(table: pd.DataFrame, classical: bool) -> pd.DataFrame:
    """Compare each pair of regions within each factor, corrected over the pairs."""
    rows: list[tuple[object, ...]] = []
    for factor, own in table.groupby("factor", sort=False):
        cells = own.groupby("region", sort=False)["value"].agg(["mean", "var", "size"])
        (means, variances, n), pairs = cells.to_numpy().T, np.triu_indices(len(cells), 1)
        with _quietly():
            errors = ((np.average(variances, weights=n - 1) if classical else variances) / n)[np.array(pairs)]
            welch = errors.sum(axis=0) ** 2 / (errors**2 / (n - 1)[np.array(pairs)]).sum(axis=0)
            dof, differences = np.where(classical, (n - 1).sum(), welch), means[pairs[0]] - means[pairs[1]]
            p_values = _range_p(np.abs(differences) / np.sqrt(errors.mean(axis=0)), len(cells), dof)
        rows += zip([factor] * len(dof), *(cells.index[own] for own in pairs), differences, p_values, strict=True)
    return _table(rows, ["factor", "first", "second", "difference", "p_value"])


def _range_p(q: np.ndarray, k: int, dof: np.ndarray) -> list[float]:
    """Give the chance of a larger studentized range of k means. SciPy's adaptive quadrature takes 30 times as long."""
    from scipy.special import chdtr, ndtr

    ranges, middles = np.geomspace(1e-7, 30, 4000), np.linspace(-6, 6, 61)[:, None]
    between = (ndtr(middles + ranges / 2) - ndtr(middles - ranges / 2)) ** max(k - 2, 0)
    weights = ranges * (np.exp(-(middles**2) - ranges**2 / 4) * between).sum(axis=0)
    return [chdtr(df, df * (ranges / own) ** 2) @ weights / weights.sum() for own, df in zip(q, dof, strict=True)]


def compare_factors(table: pd.DataFrame, classical: bool) -> pd.DataFrame:
    """Compare each pair of factors within each region: in pairs, if they share most of their items."""
    from scipy.stats import ttest_ind, ttest_rel

    rows = []
    for region, own in table.groupby("region", sort=False):
        wide = own.pivot(index="item", columns="factor", values="value")
        for first, second in combinations(own["factor"].unique(), 2):
            both, a, b = wide[[first, second]].dropna(), wide[first].dropna(), wide[second].dropna()
            paired = len(both) >= max(min(len(a), len(b)) / 2, 2)
            a, b = (both[first], both[second]) if paired else (a, b)
            with _quietly():
                test = ttest_rel(a, b) if paired else ttest_ind(a, b, equal_var=classical)
            rows.append((region, first, second, paired, a.mean() - b.mean(), test.statistic, test.df, test.pvalue))
    return _table(rows, ["region", "first", "second", "paired", "difference", "t", "df", "p_value"])
