import numpy as np
import pytest

from voxlight.stats.pools import Pools


@pytest.mark.parametrize("n_places", [1, 31, 64, 150])
def test_pools_combine_as_numpy_does(n_places):
    rng = np.random.default_rng(n_places)
    pools = [rng.standard_normal((size, n_places), np.float32) - 5 for size in (3, 11, 1, 7)]
    picks = np.array([rng.integers(len(pool), size=40) for pool in pools])
    drawn = np.array([pool[own] for pool, own in zip(pools, picks, strict=True)])
    np.testing.assert_allclose(Pools(pools).combine(picks, False), drawn.sum(axis=0), rtol=1e-6)
    np.testing.assert_array_equal(Pools(pools).combine(picks, True), drawn.min(axis=0))
    values = pools[1][4]
    np.testing.assert_array_equal(Pools(pools).tails(values), [(pool >= values).mean(axis=0) for pool in pools])
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(4), (40, 1)), axis=1)
    expected = np.minimum.accumulate(drawn[orders.T, np.arange(40)]).max(axis=2)
    np.testing.assert_array_equal(Pools(pools).largest_minima(picks, np.random.default_rng(0)), expected)
