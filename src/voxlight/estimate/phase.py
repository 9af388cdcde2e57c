"""The phase of the response to a stimulus that went round in both directions.

A coefficient A·exp(iφ) stands for A·cos(ωt - φ), where t counts from the start of the stimulus.
"""

import numpy as np
from numpy.typing import NDArray

from voxlight.data.errors import InputError
from voxlight.estimate.cleaning import joint_basis, remove

Floats = NDArray[np.floating]
Complex = NDArray[np.complexfloating]

_LEAST_LEFT = 0.1  # of a sinusoid's energy


def sinusoid_fitter(
    times_s: Floats, period_s: float, nuisance: Floats, kept: NDArray[np.bool_]
) -> tuple[Floats, Floats]:
    """Plan the fit of a sinusoid beside a constant and other regressors, over the kept volumes.

    Gives weights for its cosine's and sine's coefficients and for the mean, and an orthonormal basis of the model.
    """
    basis, turn = joint_basis(nuisance, kept), 2 * np.pi * times_s / period_s
    waves = remove(np.column_stack([np.cos(turn), np.sin(turn)]) * kept[:, None], basis)
    if np.linalg.eigvalsh(waves.T @ waves)[0] < _LEAST_LEFT * len(waves) / 2:
        raise InputError(
            f"Cleaning, confounds and censoring leave almost nothing of a sinusoid of {period_s:g} s. Remove less: "
            f"a high-pass filter must stay well below {1 / period_s:.3g} Hz."
        )
    return np.vstack([np.linalg.pinv(waves), kept / kept.sum()]), np.column_stack([basis, np.linalg.qr(waves)[0]])


def estimate_delay_s(pairs: list[tuple[Complex, Complex]], period_s: float, expected_s: float) -> float:
    """Find the delay that both directions share, from all voxels together.

    Their phases are ±φ + ω·delay, so the product of their coefficients has the phase 2ω·delay. That leaves
    delays half a period apart, of which the one nearest to that expected is taken.
    """
    total = sum(np.nansum(forward * reverse) for forward, reverse in pairs)
    return expected_s + float(np.angle(total * np.exp(-4j * np.pi * expected_s / period_s))) * period_s / (4 * np.pi)


def combine_directions(forward: Complex, reverse: Complex, left: Floats, delay_cycles: float) -> tuple[Floats, ...]:
    """Shift both by the delay, reverse one in time, and give their mean's amplitude, phase in cycles, and coherence.

    ``left`` is the variance that the sinusoid leaves in that mean.
    """
    back = np.exp(-2j * np.pi * delay_cycles)
    mean = (forward * back + np.conj(reverse * back)) / 2
    amplitude = np.abs(mean)
    total = np.where((whole := amplitude**2 / 2 + left) > 1e-20, whole, np.nan)
    return amplitude, np.where(total > 0, np.angle(mean) / (2 * np.pi) % 1, np.nan), amplitude / np.sqrt(2 * total)
