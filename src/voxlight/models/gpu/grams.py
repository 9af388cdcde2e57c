"""Scaling, as in `voxlight.models.scaling`, and Gram matrices. Both are in float64."""

import numpy as np
import torch
from torch import Tensor

from voxlight.design.folds import Fold
from voxlight.design.sets import Sets
from voxlight.models.base import Data
from voxlight.models.scaling import Scaling, by_column

TERMS = 1024
"""The features of each set that are gathered at a time."""


def upload(data: Data, sets: Sets, device: str) -> tuple[Tensor, Tensor]:
    """Give the data with a row for each column, and the rows of each set, padded with a last row of zeros."""
    columns = torch.nn.functional.pad(torch.tensor(by_column(data), device=device), (0, 0, 0, 1))
    members = np.full((len(sets), sets.sizes.max()), data.shape[1], np.int32)
    members[np.arange(members.shape[1]) < sets.sizes[:, None]] = sets.indices
    return columns, torch.as_tensor(members, device=device)


def scale(columns: Tensor, fold: Fold, scaling: Scaling) -> Tensor:
    """Put the training samples before the test samples, and scale them unless that depends on the set."""
    values = columns[:, torch.as_tensor(np.concatenate([fold.train, fold.test]), device=columns.device)]
    return values if scaling == "unit" else _centre(values, len(fold.train), scaling == "zscore")


def multiply(scaled: Tensor, members: Tensor, n: int, scaling: Scaling) -> Tensor:
    """Give the products of all samples with the n training samples, as (n_sets, n + n_test, n)."""
    parts = members.split(TERMS, dim=1)
    grams = scaled.new_zeros(len(members), scaled.shape[1], n)
    if scaling == "unit":
        lengths = torch.sqrt(sum(scaled[part].square().sum(1, keepdim=True) for part in parts))
        lengths = torch.where(lengths > 0, lengths, 1.0)
    for part in parts:
        values = _centre(scaled[part] / lengths, n, False) if scaling == "unit" else scaled[part]
        grams.baddbmm_(values.mT, values[..., :n])
    return grams


def _centre(values: Tensor, n: int, standardize: bool) -> Tensor:
    deviation, mean = torch.std_mean(values[..., :n], dim=-1, correction=0, keepdim=True)
    varies = deviation > n * 2.3e-16 * mean.abs()  # more than the rounding of a constant
    return (values - mean) * torch.where(varies, 1 / deviation if standardize else 1.0, 0.0)


def factor(gram: Tensor, ridge: Tensor) -> Tensor:
    """Give the Cholesky factor of K + ridge·I + c·11ᵀ, or NaN if there is none.

    The constant lifts the zero eigenvalue of a centred K, and changes nothing where weights sum to 0.
    """
    system = gram + gram[:, :1, :1] / gram.shape[-1]
    system.diagonal(dim1=1, dim2=2).add_(ridge[:, None])
    lower, faults = torch.linalg.cholesky_ex(system)
    return lower.masked_fill_(faults[:, None, None] != 0, torch.nan)


def invert(gram: Tensor, ridge: Tensor) -> Tensor:
    """Give the inverse of the matrix that `factor` factors."""
    identity = torch.eye(gram.shape[-1], dtype=gram.dtype, device=gram.device)
    half = torch.linalg.solve_triangular(factor(gram, ridge), identity.expand_as(gram), upper=False)
    return half.mT @ half
