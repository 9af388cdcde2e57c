"""The split-half correlation, against a plain version, noise and a planted pattern."""

from itertools import permutations

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from cases import flat, volume

import voxlight as vx
from voxlight.cli import main


@pytest.mark.parametrize("center", [True, False])
def test_the_split_half_measure_equals_a_plain_one(center, tmp_path):
    patterns = flat((2, 1, 2), 6, effect=0.6)
    patterns = vx.Patterns(patterns.data[::-1], patterns.samples[::-1].replace({"run": {0: 10}}))
    result, table = vx.split_half(patterns, center=center, n_permutations=99), patterns.samples
    sides = table["run"].isin([2, 4, 10])
    means = [
        pd.DataFrame(patterns.data[own]).groupby(table["condition"][own].to_numpy(), sort=False).mean()
        for own in (~sides, sides)
    ]
    r = np.corrcoef(*((each - center * each.mean()).loc[result.settings["classes"]] for each in means))[:3, 3:]
    np.testing.assert_allclose(result.correlations[0], r)
    assert result.score[0] == pytest.approx(
        np.arctanh(r.diagonal()).mean() - np.arctanh(r[~np.eye(3, dtype=bool)]).mean()
    )
    assert result.identification[0] == np.mean(
        [[r[a, a] > r[a, b], r[a, a] > r[b, a]] for a, b in permutations(range(3), 2)]
    )
    assert result.p_value[0] < 0.05
    assert vx.load_result(result.save(tmp_path)) == result


def test_the_split_half_test_holds_its_size_and_maps_a_planted_pattern(tmp_path):
    each = (
        vx.split_half(flat((1,) * 3, effect=0, seed=seed, block=3), n_permutations=99, workers=1) for seed in range(100)
    )
    assert np.mean([result.p_value[0] <= 0.05 for result in each]) <= 0.1
    patterns = volume((2, 2, 2), effect=1)
    nib.save(patterns.space.to_image(patterns.data.T), tmp_path / "betas.nii")
    patterns.samples.to_csv(tmp_path / "samples.csv", index=False)
    flags = ["--betas", tmp_path / "betas.nii", "--samples", tmp_path / "samples.csv", "--radius-mm", 6]
    main(["split-half", *map(str, flags), "--n-permutations", "99", "--out", str(tmp_path / "out")])
    maps = vx.load_result(tmp_path / "out")
    assert maps.significant[(maps.space.voxels < 2).all(axis=1)].all()
    assert not maps.significant[maps.space.voxels[:, 0] > 4].any()
