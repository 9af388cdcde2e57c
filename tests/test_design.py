"""Classes, blocks, folds and labelings."""

from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from cases import design
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import KFold

import voxlight as vx
from voxlight.design.blocks import find_blocks
from voxlight.design.permutations import Exchange
from voxlight.design.plan import Question, plan


def make(samples, **options):
    defaults = {"classes": None, "folds": "run", "across": None, "shuffle": None, "n_permutations": 200}
    question = Question(target="condition", seed=0, **(defaults | {"pool_subjects": False} | options))
    return plan(pd.DataFrame(samples), question)


def warnings(planned):
    return " ".join(note.text for note in planned.notes if note.kind == "warning")


def keeps_counts(planned, groups):
    """Tell whether every labeling has the true one's class counts in each group, up to renaming the classes."""

    def counts(labels):
        return sorted(map(tuple, pd.crosstab(labels, np.asarray(groups)).to_numpy().tolist()))

    return all(counts(labels) == counts(planned.labelings[0]) for labels in planned.labelings[:12])


def moves_whole(planned, groups):
    return bool((pd.DataFrame(planned.labelings.T).groupby(np.asarray(groups)).nunique() == 1).all().all())


def test_rest_and_missing_labels_are_baseline_unless_named():
    samples = {"condition": ["None", "rest", "NA", None, "Rest"] * 3, "run": np.repeat([1, 2, 3], 5)}
    assert make(samples).classes.text == ["None", "NA"]
    assert make(samples, classes=["n/a", "rest"]).classes.text == ["rest", "n/a"]


def test_a_dict_merges_labels_and_numbers_match_their_text():
    samples = {"condition": [3, 1, 2, 4] * 3, "run": np.repeat([1, 2, 3], 4)}
    merged = make(samples, classes={"low": ["1", 2.0], "high": 3})
    assert merged.classes.text == ["high", "low"]
    assert merged.layout.codes.tolist() == [0, 1, 1] * 3
    assert make(samples, classes=["1", "3"]).classes.names.tolist() == [3, 1]


def test_labels_that_differ_only_in_case_get_a_warning():
    samples = {"condition": ["face", "house", "Face"] * 3, "run": np.repeat([1, 2, 3], 3)}
    assert "'face', 'Face'" in warnings(make(samples, classes=["face", "house"]))


def test_runs_are_keyed_by_session_and_subjects_are_not_pooled_unasked():
    samples = pd.concat([design(n_runs=2).assign(session=session) for session in "ab"], ignore_index=True)
    assert make(samples).counts.columns.tolist() == [
        "ses-a run-0",
        "ses-a run-1",
        "ses-b run-0",
        "ses-b run-1",
    ]
    people = samples.rename(columns={"session": "subject"})
    with pytest.raises(vx.InputError, match="several subjects"):
        make(people)
    assert len(make(people, pool_subjects=True).folds) == 4
    assert len(make(people, folds="subject").folds) == 2


@settings(max_examples=12)
@given(st.lists(st.integers(1, 4), min_size=2, max_size=4), st.integers(2, 5), st.integers(0, 99))
def test_labelings_keep_each_runs_counts_and_folds_are_whole_runs(counts, n_runs, seed):
    samples = design(counts, n_runs, seed)
    planned = make(samples, n_permutations=20)
    assert planned.labelings[0].tolist() == pd.factorize(samples["condition"])[0].tolist()
    assert keeps_counts(planned, samples["run"])
    for run, fold in enumerate(planned.folds):
        assert set(samples["run"][fold.test]) == {run}
        assert sorted([*fold.train, *fold.test]) == list(range(len(samples)))


def test_small_designs_are_enumerated_once_each():
    codes, each = np.array([0, 1, 1, 2, 0, 1]), np.arange(6)
    exchange = Exchange(each, each, np.array([0, 0, 0, 0, 1, 1]), "")
    expected = {a + b for a, b in product(permutations([0, 1, 1, 2]), permutations([0, 1]))} - {tuple(codes)}
    drawn = exchange.draw(codes, 1000, np.random.default_rng(0))
    assert sorted(map(tuple, drawn.tolist())) == sorted(expected)


def test_says_beforehand_when_p_cannot_reach_significance(caplog):
    planned = make(design((1, 1), 5), n_permutations=1000)
    assert (planned.settings["n_labelings"], planned.settings["smallest_p"]) == (31, 0.0625)
    assert "cannot reach 0.05" in caplog.text
    assert not warnings(make(design((1, 1), 6), n_permutations=1000))


def test_blocks_are_found_before_subsetting_and_cut_to_their_length():
    samples = design((3, 3, 3), 4, block=5)
    planned = make(samples, classes=["c0", "c2"])
    kept = np.flatnonzero(samples["condition"] != "c1")
    assert planned.layout.blocks.tolist() == pd.factorize(kept // 5)[0].tolist()
    assert moves_whole(planned, kept // 5)


def test_trials_that_become_neighbours_by_subsetting_are_not_blocks():
    samples = {"condition": list("axaxaxbxbxbx") * 6, "run": np.repeat(range(6), 12)}
    assert make(samples, classes=["a", "b"]).layout.blocks.tolist() == list(range(36))


def test_random_orders_are_rarely_taken_for_blocks():
    runs, rows = np.repeat(range(6), 12), np.arange(72)
    orders = (pd.factorize(design((6, 4, 2), 6, seed)["condition"])[0] for seed in range(300))
    assert sum(find_blocks(labels, runs, rows).max() < 71 for labels in orders) <= 3


def test_blocks_follow_onsets_when_rows_are_out_of_order():
    samples = design((2, 2), 4, block=4).assign(onset=np.arange(64) % 16, true=np.arange(64) // 4)
    samples = samples.sample(frac=1, random_state=0).reset_index(drop=True)
    assert make(samples).layout.blocks.tolist() == pd.factorize(samples["true"])[0].tolist()


def test_a_block_column_wins_and_shuffle_overrides_it():
    samples = design((2, 2), 4, block=4).assign(block=np.arange(64) // 2 % 8, pair=np.arange(64) // 4)
    assert moves_whole(make(samples), np.arange(64) // 2)
    assert not moves_whole(make(samples), samples["pair"])
    assert moves_whole(make(samples, shuffle="pair"), samples["pair"])
    assert not moves_whole(make(samples, shuffle="samples"), np.arange(64) // 2)
    by_class = make(samples, shuffle="classes")
    assert by_class.settings["n_labelings"] == 15
    assert moves_whole(by_class, samples["run"].astype(str) + samples["condition"])


def test_whole_runs_exchange_labels_when_each_holds_one_class():
    runs = np.repeat(range(8), [5, 6, 5, 7, 5, 5, 4, 5])
    planned = make({"condition": np.array(list("abbaabab"))[runs], "run": runs})
    assert planned.settings["n_labelings"] == 69
    assert moves_whole(planned, runs)


def test_shuffles_stay_within_folds_that_divide_the_runs():
    samples = design((6, 6), 3).assign(half=np.arange(36) // 6 % 2)
    assert keeps_counts(make(samples, folds="half"), np.arange(36) // 6)


def test_folds_that_split_blocks_get_a_warning():
    samples = design((2, 2), 4, block=4).assign(parity=np.arange(64) % 2)
    assert "inflated" in warnings(make(samples, folds="parity"))


def test_consecutive_folds_are_k_fold_less_a_gap():
    samples = design((23, 20), 1).drop(columns="run")
    folds = make(samples, folds=vx.ConsecutiveFolds(5, gap=2)).folds
    for fold, (train, test) in zip(folds, KFold(5).split(samples), strict=True):
        assert fold.test.tolist() == test.tolist()
        assert fold.train.tolist() == [row for row in train if np.abs(row - test).min() > 2]
    assert not warnings(make(design((5, 5), 1, block=6), folds=vx.ConsecutiveFolds(3), n_permutations=0))


def test_block_folds_hold_every_run_and_class_and_keep_their_counts():
    samples = design((5, 5), 3, block=4)
    planned = make(samples, folds=vx.BlockFolds(5))
    cells = np.empty(120, int)
    for number, fold in enumerate(planned.folds):
        assert (pd.crosstab(samples["run"][fold.test], samples["condition"][fold.test]) == 4).all().all()
        cells[fold.test] = number
    assert len(planned.rounds) == 1
    assert keeps_counts(planned, cells * 3 + samples["run"])


@pytest.mark.parametrize(
    ("scheme", "n_folds", "n_blocks"), [(vx.BlockCombinations(), 36, 1), (vx.BlockFolds(3, repeats=2), 6, 2)]
)
def test_folds_that_depend_on_labels_are_rebuilt_for_each_labeling(scheme, n_folds, n_blocks):
    planned = make(design((2, 2), 3, block=4), folds=scheme, n_permutations=30)
    for number, labels in enumerate(planned.labelings):
        folds = [fold for each in planned.rounds if number in each.labelings for fold in each.folds]
        assert len(folds) == n_folds
        assert all(np.bincount(labels[fold.test]).tolist() == [4 * n_blocks] * 2 for fold in folds)


def test_repeated_run_folds_test_every_run_in_each_repeat():
    samples = design(n_runs=7)
    folds = make(samples, folds=vx.RunFolds(3, repeats=4)).folds
    assert (np.bincount(np.concatenate([fold.test for fold in folds])) == 4).all()
    assert len({tuple(fold.test) for fold in folds}) > 3
    assert all(not set(samples["run"][fold.test]) & set(samples["run"][fold.train]) for fold in folds)


def test_explicit_splits_count_the_rows_of_the_whole_table():
    samples = {"condition": list("xabxabab"), "run": [1, 1, 1, 2, 2, 2, 3, 3]}
    (fold,) = make(samples, classes=["a", "b"], folds=[([0, 1, 2, 6, 7], [3, 4, 5])]).folds
    assert (fold.train.tolist(), fold.test.tolist()) == ([0, 1, 4, 5], [2, 3])


def test_across_trains_on_other_levels_and_runs_and_keeps_one_level_in_each_null():
    samples = design((6, 6), 4)
    samples["view"] = samples.groupby(["run", "condition"]).cumcount() % 3
    planned = make(samples, across="view", n_permutations=30)
    assert len(planned.folds) == 12
    for fold in planned.folds:
        for name in "view", "run":
            assert not set(samples[name][fold.test]) & set(samples[name][fold.train])
    for level, null in enumerate(planned.nulls):
        agreement = planned.labelings[null] == planned.labelings[0]
        assert (np.ptp(agreement[:, planned.levels == level].astype(int), axis=1) == 0).all()
        assert np.ptp(agreement[:, planned.levels != level].astype(int), axis=1).all()


def test_an_order_that_repeats_across_runs_is_called_a_confound():
    onsets = np.tile(np.arange(8) * 12.0, 6)
    fixed = {"condition": list("abbabaab") * 6, "run": np.repeat(range(6), 8), "onset": onsets}
    assert "confounds condition with time" in warnings(make(fixed))
    flagged = [bool(warnings(make(design(seed=seed).assign(onset=onsets), n_permutations=0))) for seed in range(100)]
    assert sum(flagged) <= 4


def test_close_trials_that_alternate_keep_their_order_in_the_test():
    orders = np.concatenate([np.roll(list("ab" * 6), run) for run in range(6)])
    samples = pd.DataFrame(
        {"condition": orders, "run": np.repeat(range(6), 12), "onset": np.tile(4.0 * np.arange(12), 6)}
    )
    assert moves_whole(make(samples), samples["run"].astype(str) + samples["condition"])
    for others in samples.drop(columns="onset"), samples.assign(onset=3 * samples["onset"]):
        assert make(others).settings["shuffle"] == "among samples within each run"
    assert make(samples, shuffle="samples").settings["shuffle"] == "among samples within each run"
    random = (design((6, 6), 6, seed).assign(onset=samples["onset"]) for seed in range(20))
    assert all("samples" in make(each, n_permutations=1).settings["shuffle"] for each in random)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"classes": ["c0", "C1"]}, "Did you mean 'c1'"),
        ({}, {"classes": ["c0"]}, "from 2 to"),
        ({}, {"classes": "c0"}, "Give a list"),
        ({}, {"classes": {"x": ["c0"], "y": ["c0", "c1"]}}, "twice"),
        ({"condition": "same"}, {}, "from 2 to"),
        ({"run": 1}, {}, "at least 2 runs"),
        ({"run": None}, {}, "'run' is empty"),
        ({"condition": ["rare"] + ["c0"] * 47}, {}, "'rare'.*missing from the training set"),
        ({"block": 1}, {}, "holds several classes"),
        ({}, {"folds": "rnu"}, "Did you mean 'run'"),
        ({}, {"folds": 5}, "folds is 5"),
        ({}, {"folds": [([0, 1, 2], [2, 3])]}, "both trains and tests"),
        ({}, {"folds": [([0, 1], [99])]}, "from 0 to 47"),
        ({}, {"folds": vx.RunFolds(9)}, "only 6 runs"),
        ({}, {"shuffle": "sample"}, "Did you mean 'samples'"),
        ({}, {"shuffle": "classes", "n_permutations": 0}, "has no use"),
        ({}, {"across": "condition"}, "every level must hold every class"),
        ({}, {"n_permutations": -1}, "whole number"),
        ({}, {"n_permutations": 10**7}, "100,000"),
    ],
)
def test_a_design_that_cannot_work_is_refused(changes, options, message):
    with pytest.raises(vx.InputError, match=message):
        make(design().assign(**changes), **options)


def test_without_runs_the_error_names_the_other_schemes():
    with pytest.raises(vx.InputError, match="ConsecutiveFolds"):
        make(design().drop(columns="run"))
