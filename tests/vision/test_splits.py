import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from adsh_cli.data.splits import SplitSettings, long_tail, make_split
from adsh_cli.data.store import drafting
from adsh_cli.errors import BadInput

PINNED_ROWS = [18, 7, 79, 66, 110, 80]


@pytest.mark.parametrize(
    ("largest", "gamma", "counts"),
    [
        (1500, 100, [1500, 899, 539, 323, 193, 116, 69, 41, 25, 15]),
        (3000, 100, [3000, 1798, 1078, 646, 387, 232, 139, 83, 50, 30]),
        (500, 150, [500, 286, 164, 94, 53, 30, 17, 10, 5, 3]),
        (4000, 100, [4000, 2397, 1437, 861, 516, 309, 185, 111, 66, 40]),
        (450, 20, [450, 322, 231, 165, 118, 85, 61, 43, 31, 22]),
        (3000, 1, [3000] * 10),
    ],
)
def test_published_count_vectors(largest, gamma, counts):
    assert long_tail(largest, gamma, 10) == counts


def labels_only(data_dir, sizes, **facts):
    with drafting(data_dir) as draft:
        draft.write("train_labels", np.repeat(np.arange(len(sizes)), sizes))
        draft.write("test_labels", np.arange(len(sizes)))
        return draft.commit("labels", "image", [f"class {index}" for index in range(len(sizes))], facts)


def counts(rows):
    return np.bincount(rows.labels, minlength=3).tolist()


@pytest.mark.parametrize(
    ("pool", "expected"),
    [({"gamma_u": 4}, [20, 10, 5]), ({}, [20, 20, 20]), ({"gamma_u": 4, "reverse_unlabeled": True}, [5, 10, 20])],
)
def test_matched_uniform_and_reversed_pools(colours, pool, expected):
    split = make_split(colours, SplitSettings(n1=16, m1=20, gamma_l=4, **pool))
    assert (counts(split.labeled), counts(split.unlabeled)) == ([16, 8, 4], expected)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 2**32 - 1), n1=st.integers(4, 18), m1=st.integers(0, 20), gamma=st.floats(1, 4))
def test_parts_are_disjoint_and_the_labelled_one_ignores_the_pool(colours, seed, n1, m1, gamma):
    split = make_split(colours, SplitSettings(split_seed=seed, n1=n1, m1=m1, gamma_l=gamma, validation=True))
    rows = np.concatenate([split.labeled.rows, split.unlabeled.rows, split.scored.rows])
    assert split.scored.part == "train"
    assert len(set(rows)) == len(rows)
    assert np.array_equal(colours.array("train_labels")[split.labeled.rows], split.labeled.labels)
    without_pool = make_split(colours, SplitSettings(split_seed=seed, n1=n1, gamma_l=gamma))
    assert np.array_equal(split.labeled.rows, without_pool.labeled.rows)


def test_the_split_seed_decides_and_its_meaning_is_pinned(colours):
    first, second = (make_split(colours, SplitSettings(split_seed=seed, n1=2)).labeled.rows for seed in (0, 1))
    assert first.tolist() == PINNED_ROWS
    assert second.tolist() != PINNED_ROWS


def test_own_classes_form_the_tail_by_their_size(workspace):
    split = make_split(labels_only(workspace.data, [10, 50, 30]), SplitSettings(n1=20, gamma_l=4))
    assert counts(split.labeled) == [5, 20, 10]


def test_svhns_small_digit_zero_fits_at_the_tail(workspace):
    data = labels_only(workspace.data, [4948] + [5000] * 9, tail_order=[*range(1, 10), 0])
    split = make_split(data, SplitSettings(n1=1000, m1=4000, gamma_l=100, gamma_u=100))
    assert counts(split.labeled)[:2] == [10, 1000]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"n1": 30, "m1": 11}, "Class 'red' has 40 training images, and the split asks for 41"),
        ({"n1": 10, "gamma_l": 20}, "Class 'blue' would have no labelled image"),
        ({"n1": 10, "gamma_l": 0.5}, "gamma_l cannot be 0.5"),
        ({"m1": 10}, "needs --n1"),
        ({"n1": 10, "reverse_unlabeled": True}, "needs --m1"),
        ({"validation": True}, "class 'red' has none"),
    ],
)
def test_impossible_splits_are_refused(colours, values, message):
    with pytest.raises(BadInput, match=message):
        make_split(colours, SplitSettings.parse(values))
