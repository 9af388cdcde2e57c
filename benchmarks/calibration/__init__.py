"""The cases of calibrate.py.

A case is a function of a random generator and an effect, which is 0 for null data. It makes one data set and gives
each test's p by name. Its docstring says what the data are and, after a semicolon, what effect is planted.
"""

import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from scipy.stats import binom
from threadpoolctl import threadpool_limits

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests"))  # for the simulations that the tests have

_MODULES = "decoding", "time_series", "haxby", "groups", "space_time", "similarity", "units", "scale"
_CASES = {}


class Absent(Exception):
    """The real data that a case needs are not here."""


@dataclass(frozen=True)
class P:
    """A p that is judged at another level than 0.05, or that is no default: a paper's test, or a known mistake."""

    value: Any
    level: float = 0.05
    is_default: bool = True


def other(value):
    return P(value, is_default=False)


@dataclass(frozen=True)
class Rate:
    """How many of some data sets were significant."""

    count: int
    n: int
    level: float
    is_default: bool

    @property
    def share(self):
        return self.count / self.n

    def is_high(self, alpha):
        return binom.sf(self.count - 1, self.n, self.level) < alpha

    def __str__(self):
        return f"{self.share:.{3 if self.level > 0.01 else 4}f}"


@dataclass(frozen=True)
class Case:
    run: Callable
    effect: float
    calls: float

    @property
    def data(self):
        return " ".join(self.run.__doc__.split("\n\n")[0].split()).removesuffix(".")

    def rates(self, n_sets, stream=0, planted=False):
        """Count the significant data sets for each test. Each stream has its own seeds."""
        found = defaultdict(list)
        with threadpool_limits(1):
            for number in range(max(round(n_sets * self.calls), 1)):
                rng = np.random.default_rng([crc32(self.run.__name__.encode()), stream, number])
                for test, p in self.run(rng, self.effect * planted).items():
                    found[test].append(p if isinstance(p, P) else P(p))
        return {test: _count(each) for test, each in found.items()}


def _count(each):
    values = np.hstack([p.value for p in each]).astype(float)
    return Rate(int(np.sum(values <= each[0].level + 1e-12)), len(values), each[0].level, each[0].is_default)


def case(effect, calls=1):
    """List a case. One whose p is an array over many independent data sets needs only a share of the calls."""

    def register(run):
        _CASES[f"{run.__module__.rpartition('.')[2]}.{run.__name__}"] = Case(run, effect, calls)
        return run

    return register


def all_cases():
    for module in _MODULES:
        import_module(f"{__name__}.{module}")
    return dict(sorted(_CASES.items(), key=lambda item: _MODULES.index(item[0].partition(".")[0])))


def seed(rng):
    return int(rng.integers(1 << 31))


def permuting(rng, n_permutations=39):
    """With 19 or 39 permutations, p ≤ 0.05 has a chance of exactly 0.05 unless scores tie."""
    return {"n_permutations": n_permutations, "seed": seed(rng), "workers": 1}
