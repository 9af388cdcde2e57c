"""From the solved pairs to the scores of the test samples."""

from voxlight.jit.compiler import helper, kernel
from voxlight.jit.vectors import LANES, Floats, Ints, Vector, aligned, larger, load, splat, store, where_less
from voxlight.models.gram import Grams
from voxlight.models.svm.problems import Problems, Solutions

_VOTES, _LEAN = range(2)


def vote(
    grams: Grams, problems: Problems, solutions: Solutions, twins: Ints, by_pair: bool, out: Floats, at: int
) -> None:
    """Write the test samples' scores to ``out[..., at:]``.

    Labeling l takes the solution of ``twins[l]``, or the mirror image of that of ``~twins[l]`` if that is
    negative. With several classes a score is scikit-learn's: the votes, and under a third of a vote for
    confidence. ``by_pair`` gives each pair's decision value instead.
    """
    k = problems.caps.shape[1]
    scores = aligned(max(k, len(problems.pairs)), LANES)
    _vote(grams, problems, solutions, twins, k > 2 and not by_pair, scores, aligned(2, k, LANES), out, at)


@kernel
def _vote(
    grams: Grams,
    problems: Problems,
    solutions: Solutions,
    twins: Ints,
    counting: bool,
    scores: Floats,
    tally: Floats,
    out: Floats,
    at: int,
) -> None:
    order, starts, pairs = problems.order, problems.starts, problems.pairs
    for s in range(len(out)):
        gram = grams.matrices[s]
        for labeling in range(twins.size):
            twin, sign = (twins[labeling], 1.0) if twins[labeling] >= 0 else (~twins[labeling], -1.0)
            for test in range(0, grams.n_test, LANES):
                for pair in range(len(pairs)):
                    a, b, column = pairs[pair, 0], pairs[pair, 1], grams.n + test
                    beta, members = solutions.beta[s, twin], order[twin]
                    value = _weigh(gram, beta[b - 1], members[starts[twin, a] : starts[twin, a + 1]], column)
                    value += _weigh(gram, beta[a], members[starts[twin, b] : starts[twin, b + 1]], column)
                    store(scores, (value + solutions.bias[s, twin, pair]) * sign, pair, 0)
                if counting:
                    _count(scores, pairs, tally)
                for score in range(out.shape[2]):
                    target = out[s, labeling, score, at + test :]
                    for lane in range(min(LANES, grams.n_test - test)):
                        target[lane] = scores[score, lane]


@helper
def _weigh(gram: Floats, beta: Floats, members: Ints, column: int) -> Vector:
    total = splat(0.0)
    for i in members:
        total += load(gram, i, column) * beta[i]
    return total


@helper
def _count(scores: Floats, pairs: Ints, tally: Floats) -> None:
    """Replace the pairs' scores by the classes'."""
    for c in range(tally.shape[1]):
        store(tally, 0.0, _VOTES, c, 0)
        store(tally, 0.0, _LEAN, c, 0)
    for pair in range(len(pairs)):
        a, b, value = pairs[pair, 0], pairs[pair, 1], load(scores, pair, 0)
        won = where_less(0.0, value, 1.0, 0.0)
        store(tally, load(tally, _VOTES, a, 0) + (1.0 - won), _VOTES, a, 0)
        store(tally, load(tally, _VOTES, b, 0) + won, _VOTES, b, 0)
        store(tally, load(tally, _LEAN, a, 0) - value, _LEAN, a, 0)
        store(tally, load(tally, _LEAN, b, 0) + value, _LEAN, b, 0)
    for c in range(tally.shape[1]):
        lean = load(tally, _LEAN, c, 0)
        store(scores, load(tally, _VOTES, c, 0) + lean / (3.0 * (1.0 + larger(lean, 0.0 - lean))), c, 0)
