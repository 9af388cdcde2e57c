"""The phase of the response to a stimulus that went round in both directions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from voxlight.data.errors import InputError
from voxlight.estimate.cleaning import joint_basis, remove

Floats = NDArray[np.floating]
Complex = NDArray[np.complexfloating]

_LEAST_LEFT = 0.1  # of a sinusoid's energy


@dataclass(frozen=True, eq=False)
class Cycles:
    """Whole cycles of a run, or the mean of several: each voxel's sinusoid, and what it leaves.

    A coefficient A·exp(iφ) stands for A·cos(ωt - φ), where t counts from the start of the stimulus.
    """

    coefficients: Complex
    residuals: Floats
    """Shape (n_volumes, n_voxels), or with no volumes if they were not wanted."""
    first_s: float
    """The time of the first of those volumes."""


def sinusoid_fitter(
    times_s: Floats, period_s: float, nuisance: Floats, kept: NDArray[np.bool_]
) -> tuple[Floats, Floats]:
    """Plan the fit of a sinusoid beside a constant and other regressors, over the kept volumes.

    Gives the two rows of weights that make its cosine's and sine's coefficients, and an orthonormal basis of the model.
    """
    basis, turn = joint_basis(nuisance, kept), 2 * np.pi * times_s / period_s
    waves = remove(np.column_stack([np.cos(turn), np.sin(turn)]) * kept[:, None], basis)
    if np.linalg.eigvalsh(waves.T @ waves)[0] < _LEAST_LEFT * len(waves) / 2:
        raise InputError(
            f"Cleaning, confounds and censoring leave almost nothing of a sinusoid of {period_s:g} s. Remove less: "
            f"a high-pass filter must stay well below {1 / period_s:.3g} Hz."
        )
    return np.linalg.pinv(waves), np.column_stack([basis, np.linalg.qr(waves)[0]])


def estimate_delay_s(pairs: list[tuple[Cycles, Cycles]], period_s: float, expected_s: float) -> float:
    """Find the delay that both directions share, from all voxels together.

    Their phases are ±φ + ω·delay, so the product of their coefficients has the phase 2ω·delay. That leaves
    delays half a period apart, of which the one nearest to that expected is taken.
    """
    total = sum(np.nansum(forward.coefficients * reverse.coefficients) for forward, reverse in pairs)
    return expected_s + float(np.angle(total * np.exp(-4j * np.pi * expected_s / period_s))) * period_s / (4 * np.pi)


def combine_directions(
    forward: Cycles, reverse: Cycles, period_s: float, tr: float, delay_s: float
) -> tuple[Floats, Floats, Floats]:
    """Shift both by the delay, reverse one in time, and give their mean's amplitude, phase in cycles, and coherence.

    The sinusoids are shifted exactly, and the residuals to the nearest volume.
    """
    back = np.exp(-2j * np.pi * delay_s / period_s)
    mean = (forward.coefficients * back + np.conj(reverse.coefficients * back)) / 2
    n = len(forward.residuals)
    mirrored = (round((2 * delay_s - forward.first_s - reverse.first_s) / tr) - np.arange(n)) % n
    both = reverse.residuals[mirrored]
    both += forward.residuals
    left = np.einsum("tv,tv->v", both, both) / (4 * n)
    power = np.abs(mean) ** 2 / 2
    varies = power + left > 1e-20
    coherence = np.sqrt(power / np.where(varies, power + left, np.nan))
    return np.abs(mean), np.where(varies, np.angle(mean) / (2 * np.pi) % 1, np.nan), coherence
