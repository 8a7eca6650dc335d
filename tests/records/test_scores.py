import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from adsh_cli.records.evaluation import Evaluation, TaskResult
from adsh_cli.records.scores import class_groups, matrix_scores, overall_scores, recalls


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=40))
def test_scores_match_scikit_learn_and_skip_absent_classes(pairs):
    truth, guess = zip(*pairs, strict=True)
    matrix = metrics.confusion_matrix(truth, guess, labels=range(4)).tolist()
    present = metrics.recall_score(truth, guess, labels=sorted(set(truth)), average=None)
    assert [recall is None for recall in recalls(matrix)] == [label not in truth for label in range(4)]
    assert matrix_scores(matrix) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, guess),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, guess),
            "gmean": np.prod(present) ** (1 / len(present)),
        }
    )


def test_tasks_are_averaged_not_pooled():
    tasks = [
        TaskResult(task="a", confusion=[[90, 0], [0, 10]], auc=1),
        TaskResult(task="b", confusion=[[1, 1], [1, 1]]),
    ]
    scores = overall_scores(Evaluation(step=1, seconds=0, confusion=[[91, 1], [1, 11]], tasks=tasks))
    assert scores == pytest.approx({"accuracy": 0.75, "balanced_accuracy": 0.75, "gmean": 0.75, "auc": 1})


def test_groups_follow_the_counts_not_the_indices():
    assert class_groups([5, 90, 20, 7]) == {"head": [1], "middle": [2, 3], "tail": [0]}
    assert class_groups([1, 9]) == {"head": [1], "middle": [], "tail": [0]}
