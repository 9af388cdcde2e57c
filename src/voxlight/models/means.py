"""The solver of ridge and LDA: one label-free factorisation, and then class means.

With P = (XᵀX + λI)⁻¹ and the class means μ, both need only S = μᵀPx for each test sample x, and Γ = μᵀPμ.
Eliminating [K + λI | test columns | probes], or [XᵀX + λI | test samples | Xᵀ·probes] where there are fewer
features than samples, gives both as products. The probes are the rows 1/n_c that average each class or, under
many labelings, the identity, which those rows then multiply. Since Σ n_c μ_c = 0, one class is left out.
"""

from typing import NamedTuple

import numpy as np

from voxlight.jit.compiler import helper, kernel
from voxlight.jit.matrices import cross_products, eliminate, multiply
from voxlight.jit.vectors import (
    LANES,
    Floats,
    Ints,
    aligned,
    lane_numbers,
    lane_sum,
    load,
    padded,
    where_less,
    whole_vectors,
)
from voxlight.models.folding import Fit
from voxlight.models.gram import fill_upper

AUTOMATIC = -1.0
MAX_SHRINKAGE = 1 - 1e-6  # λ is infinite at 1


class _Work(NamedTuple):
    means: Floats  # (n_labelings × (k - 1), n): the rows that average classes 1, 2, ...
    counts: Floats  # (n_labelings, k)
    samples: Floats  # X, with a row for each sample
    gram: Floats  # K or XᵀX
    system: Floats  # float64
    wide: Floats  # float64: the probes' products with the test columns and each other
    narrow: Floats  # the same in float32
    products: Floats  # for each row of `means`: S, then its product with the probes' matrix
    small: Floats  # (k, 2k + n_test) float64, for one labeling: I - ΓN, Γ and S


def fit_means(fit: Fit, is_lda: bool, setting: float) -> int:
    """Fit LDA with a shrinkage, or ridge with a penalty. Either may be `AUTOMATIC`."""
    n, k, largest = fit.n_train, fit.n_classes, int(fit.sets.sizes.max())
    n_rows, side, tests = len(fit.labels) * (k - 1), padded(min(n, largest)), padded(fit.n_test)
    direct = 2 * n_rows <= n
    n_probes = padded(n_rows if direct else n)
    work = _Work(
        means=aligned(padded(n_rows), n),
        counts=np.zeros((len(fit.labels), k)),
        samples=aligned(n if largest < n else 1, side),
        gram=aligned(side, side if largest < n else fit.scaled.shape[1]),
        system=aligned(side, side + tests + n_probes, dtype=np.float64),
        wide=aligned(n_probes, tests + n_probes, dtype=np.float64),
        narrow=aligned(n_probes, tests + n_probes),
        products=aligned(padded(n_rows), tests + n_probes),
        small=np.zeros((k, 2 * k + fit.n_test)),
    )
    _average_classes(fit.labels, work.counts, work.means)
    needs_means = is_lda or bool((work.counts != n / k).any())
    shape = n, fit.n_test, largest < n, direct, needs_means
    return _solve(fit.scaled, fit.sets.indptr, fit.sets.indices, shape, is_lda, setting, work, fit.out, fit.at)


@kernel
def _average_classes(labels: Ints, counts: Floats, means: Floats) -> None:
    k = counts.shape[1]
    for labeling in range(len(labels)):
        for c in range(k):
            count = 0
            for i in range(labels.shape[1]):
                count += labels[labeling, i] == c
            counts[labeling, c], share = count, np.float32(1 / count)
            if c:
                row = means[labeling * (k - 1) + c - 1]
                for i in range(labels.shape[1]):
                    row[i] = share if labels[labeling, i] == c else np.float32(0)


@kernel
def _solve(
    scaled: Floats,
    indptr: Ints,
    indices: Ints,
    shape: tuple[int, int, bool, bool, bool],
    is_lda: bool,
    setting: float,
    work: _Work,
    out: Floats,
    at: int,
) -> int:
    n, n_test, primal, direct, needs_means = shape
    (n_labelings, k), failures = work.counts.shape, 0
    n_rows = n_labelings * (k - 1)
    for s in range(len(out)):
        features = indices[indptr[s] : indptr[s + 1]]
        side = features.size if primal else n
        _fill_system(scaled, features, n, n_test, primal, n_rows if direct else 0, work)
        if is_lda:
            ridge, gain = _shrink(scaled, features, n, side, setting, work.system)
        else:
            ridge, gain = features.size if setting == AUTOMATIC else setting, 2 * n / k
        lift = 0.0 if primal else work.system[0, 0] / n  # of the zero eigenvalue of a centred K
        for i in range(side):
            row = work.system[i, i:side]
            for j in range(row.size):
                row[j] += lift
            row[0] += ridge
        eliminate(work.system, side, whole_vectors(side) + whole_vectors(n_test) + (n_rows if direct else n))
        failures += n_labelings * (not np.isfinite(work.system[side - 1, side - 1]))
        _multiply_out(side, n, n_test, n_rows, direct, needs_means, 0.0 if primal else ridge, work)
        for labeling in range(n_labelings):
            if k == 2:
                _score_two(labeling, shape, is_lda, gain, work, out[s, labeling, 0, at : at + n_test])
            else:
                _score_many(labeling, shape, is_lda, gain, work, out[s, labeling], at)
    return failures


@helper
def _fill_system(scaled: Floats, features: Ints, n: int, n_test: int, primal: bool, n_rows: int, work: _Work) -> None:
    """Lay out the system without λ. The probes are ``n_rows`` of the means, or the identity if that is 0."""
    side, system = features.size if primal else n, work.system
    if primal:
        for j in range(side):
            source = scaled[features[j]]
            for i in range(n):
                work.samples[i, j] = source[i]
        cross_products(work.gram, work.samples, None, n, side, 0)
    else:
        fill_upper(work.gram, scaled, features, n)
    for i in range(side):
        row, own = system[i], work.gram[i]
        tests, probes = row[whole_vectors(side) :], row[whole_vectors(side) + whole_vectors(n_test) :]
        for j in range(row.size):
            row[j] = 0.0
        for j in range(np.uint64(i), np.uint64(side)):
            row[j] = own[j]
        source = scaled[features[i]] if primal else own
        for t in range(n_test):
            tests[t] = source[np.uint64(n + t)]
        for probe in range(n_rows):
            if primal:
                total = np.float32(0)
                for j in range(n):
                    total += source[j] * work.means[probe, j]
                probes[probe] = total
            else:  # centred, as K has no other direction
                probes[probe] = work.means[probe, i] - 1 / n
        if not n_rows:
            for j in range(n):
                probes[j] = source[j] if primal else (i == j) - 1 / n


@helper
def _shrink(scaled: Floats, features: Ints, n: int, side: int, weight: float, system: Floats) -> tuple[float, float]:
    """Give λ and the gain such that the shrunk total covariance is (XᵀX + λI)/gain (Ledoit and Wolf 2004)."""
    p, trace, squares, fourths = features.size, 0.0, 0.0, 0.0
    for i in range(side):
        trace, squares = trace + system[i, i], squares - system[i, i] ** 2
        for value in system[i, i:side]:
            squares += 2 * value * value
    if trace == 0:
        return 1.0, 0.0
    if weight == AUTOMATIC:
        for i in range(0, n, LANES):
            norms = load(scaled, features[0], i) * 0.0
            for feature in features:
                norms += load(scaled, feature, i) * load(scaled, feature, i)
            norms = where_less(lane_numbers(), n - i, norms * (n / trace), 0.0)
            fourths += lane_sum(norms * norms) * (trace / n) ** 2
        distance = squares - trace * trace / p
        weight = (fourths - squares / n) / distance if distance > 1e-6 * squares else 0.0
    weight = min(max(weight, 1e-6), MAX_SHRINKAGE)
    return weight / (1 - weight) * trace / p, n / (1 - weight)


@helper
def _multiply_out(
    side: int,
    n: int,
    n_test: int,
    n_rows: int,
    direct: bool,
    needs_means: bool,
    dual_ridge: float,
    work: _Work,
) -> None:
    """Fill ``work.products``. In the dual, Γ is the probes' own product less λ times the eliminated ones'."""
    tests, n_probes = whole_vectors(n_test), n_rows if direct else n
    width = tests + n_probes if needs_means else tests
    right = work.system[:, whole_vectors(side) :]
    multiply(work.wide, right[:, tests:], right, None, side, (0, n_probes), (0, width), 0)
    target = work.products if direct else work.narrow
    for i in range(n_probes):
        wide, row = work.wide[i, tests:width], target[i, tests:width]
        for t in range(tests):
            target[i, t] = work.wide[i, t]
        for j in range(row.size):
            row[j] = wide[j]
            if dual_ridge:
                own = _dot(work.means[i], work.means[j], n, 1 / n) if direct else (i == j) - 1 / n
                row[j] = own - dual_ridge * wide[j]
    if not direct:
        multiply(work.products, work.means.T, work.narrow, None, n, (0, n_rows), (0, width), 0)


@helper
def _dot(a: Floats, b: Floats, n: int, centre: float) -> float:
    """Multiply two rows less a centre. It is taken out first, exactly as from the probes, as Γ can be tiny."""
    total = 0.0
    for i in range(n):
        total += (np.float64(a[i]) - centre) * (np.float64(b[i]) - centre)
    return total


@helper
def _gamma(row: int, other: int, shape: tuple[int, int, bool, bool, bool], work: _Work) -> float:
    n, n_test, _, direct, needs_means = shape
    if not needs_means:
        return 0.0
    products = work.products[row, whole_vectors(n_test) :]
    return np.float64(products[other]) if direct else _dot(products, work.means[other], n, 0.0)


@helper
def _score_two(labeling: int, shape: tuple, is_lda: bool, gain: float, work: _Work, out: Floats) -> None:
    """Do `_score_many` in closed form, with μ₀ = -ratio·μ₁."""
    ratio, gamma = (
        work.counts[labeling, 1] / work.counts[labeling, 0],
        _gamma(labeling, labeling, shape, work),
    )
    gain *= (1 + ratio) / (1 - gamma * work.counts[labeling, 1] * (1 + ratio) if is_lda else 2)
    for t in range(out.size):
        out[t] = gain * (work.products[labeling, t] - gamma * (1 - ratio) / 2)


@helper
def _score_many(labeling: int, shape: tuple, is_lda: bool, gain: float, work: _Work, out: Floats, at: int) -> None:
    """Ridge centres each class's S on its mean over the class means. LDA takes the means' scatter out of P
    by Woodbury's identity, which multiplies S and Γ by (I - ΓN)⁻¹, with the class sizes in N."""
    small, counts, n_test = work.small, work.counts[labeling], shape[1]
    k = counts.size
    first = labeling * (k - 1) - 1
    for j in range(small.shape[1]):
        small[0, j] = 0.0
    for c in range(1, k):
        small[c, k] = 0.0
        for d in range(1, k):
            small[c, k + d] = _gamma(first + c, first + d, shape, work)
            small[c, k] -= small[c, k + d] * counts[d] / counts[0]
        for t in range(n_test):
            small[c, 2 * k + t] = work.products[first + c, t]
        for j in range(k, small.shape[1]):
            small[0, j] -= small[c, j] * (counts[c] / counts[0])
    if is_lda:
        for c in range(k):
            for d in range(k):
                small[c, d] = (c == d) - small[c, k + d] * counts[d]
        for c in range(k):
            pivot, scale = small[c], 1 / small[c, c]
            for j in range(pivot.size):
                pivot[j] *= scale
            for d in range(k):
                row, times = small[d], small[d, c] * (d != c)
                for j in range(row.size):
                    row[j] -= times * pivot[j]
    for c in range(k):
        offset = small[c, k + c] / 2
        if not is_lda:
            offset = (1 - 2 / k) / gain  # the intercept of targets that are ±1
            for d in range(k):
                offset += small[c, k + d] / k
        for t in range(n_test):
            out[c, at + t] = gain * (small[c, 2 * k + t] - offset)
