"""How a group's intervals and tests resample its subjects, or as the paper did their folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from voxlight.data.notes import Note, warn
from voxlight.jit.vectors import Floats
from voxlight.report.wording import ALPHA
from voxlight.stats.resampling import Statistic, bootstrap_interval, pooled_test, swap_test


@dataclass(frozen=True)
class GroupResampling:
    """The options of `scale_group`."""

    by_fold: bool
    n_resamples: int
    seed: int
    pairs: Sequence[tuple[str, str]]

    def interval(self, values: Floats, statistic: Statistic = np.asarray) -> Floats:
        """Give the 95% interval of a statistic of the mean row, low limit first. For the mean itself it is Student's.

        The standard error is the jackknife's, or that of the subjects' own statistics if that is larger: the
        jackknife's is too small for a curve that rises in one step.
        """
        from scipy.special import stdtrit

        if self.by_fold or (n := len(values)) < 2:
            return bootstrap_interval(values, statistic, self.n_resamples, self.seed)
        means = np.vstack([(values.sum(axis=0) - values) / (n - 1), values, values.mean(axis=0)])
        left_out, own, whole = np.split(statistic(means), [n, 2 * n])
        error = np.maximum(left_out.std(axis=0) * (n - 1) ** 0.5, own.std(axis=0) / (n - 1) ** 0.5)
        return whole + np.multiply.outer(stdtrit(n - 1, [0.025, 0.975]), error)

    def test(self, first: Floats, second: Floats, statistic: Statistic, two_sided: bool = False) -> float:
        """Test whether a statistic of the mean row is higher for the first."""
        test = pooled_test if self.by_fold else swap_test
        return test(first, second, statistic, self.n_resamples, self.seed, two_sided=two_sided)

    def against(self, values: Any, null: Any) -> float:
        """Test whether a number of each subject is higher than another."""
        first, second = (np.broadcast_to(np.asarray(each, float), len(values))[:, None] for each in (values, null))
        return swap_test(first, second, np.ravel, self.n_resamples, self.seed)

    def notes(self, n: int) -> list[Note]:
        """Describe the intervals and tests of so many subjects."""
        swaps = f"all {2**n:,}" if 2**n <= self.n_resamples + 1 else f"{self.n_resamples:,} random"
        intervals = (
            f"{self.n_resamples:,} bootstrap resamples, widened for the sample's size"
            if self.by_fold
            else "Student's t over the subjects (for a threshold with the jackknife's standard error, or that of the "
            "subjects' own thresholds if larger)"
        )
        text = (
            f"Results were averaged over {n} subjects. 95% intervals came from {intervals}, and p-values from {swaps} "
            "swaps within subjects: two-sided between regions and features, and otherwise one-sided. They were "
            "adjusted for the FDR within each table."
        )
        notes = [Note("method", "Group", text)]
        if self.by_fold:
            text = (
                "For accuracies and curves, every fold of every subject was resampled as if it were independent. "
                "Folds share training data and subjects, so those intervals are too narrow and those p-values too "
                "small."
            )
            notes += [Note("method", "Group", text.partition(". ")[0] + "."), warn("Group", text)]
        elif 2 / 2**n >= ALPHA:
            lost = "no test" if 1 / 2**n >= ALPHA else "no test between regions or features"
            text = (
                f"With {n} subjects, p cannot fall below {1 / 2**n:.3g} one-sided or {2 / 2**n:.3g} two-sided, so "
                f"{lost} can reach {ALPHA}. That takes 5 subjects one-sided and 6 two-sided, and more after the FDR."
            )
            notes.append(warn("Group", text))
        return notes
