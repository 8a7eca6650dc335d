import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import numpy as safetensors
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from adsh_cli.errors import BadInput
from adsh_cli.spheres import MMTSVM, MTMMTSVM
from tests.conftest import ROOT
from tests.spheres.reference import table

X, Y = table(np.random.default_rng(0), [(60, 12), (40, 9), (8, 14)])
POINTS, TASKS = X[:, :-1], X[:, -1].astype(int)
THREE_CLASSES = np.where((POINTS[:, 0] < -0.5) & (TASKS != 1), 2, Y)


def multi_task(**settings):
    return MTMMTSVM(task_column=-1, **settings)


def named(task_names):
    return pd.DataFrame(POINTS, columns=["a", "b", "c"]).assign(site=task_names)


@parametrize_with_checks([MMTSVM(), MMTSVM(kernel="linear"), MTMMTSVM(), MTMMTSVM(model="shared", kernel="poly")])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_grid_search_over_a_pipeline_with_named_tasks():
    frame = named(np.array(["north", "south", "east"])[TASKS])
    pipeline = make_pipeline(
        make_column_transformer((StandardScaler(), ["a", "b", "c"]), remainder="passthrough"), multi_task()
    )
    folds = list(StratifiedKFold(3).split(frame, 2 * TASKS + Y))
    grid = {"mtmmtsvm__gamma": [1e3, 0.1], "mtmmtsvm__model": ["paper", "shared"]}
    search = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=folds, error_score="raise").fit(frame, Y)
    assert search.best_params_["mtmmtsvm__gamma"] == 0.1
    assert search.best_score_ > 0.7


@pytest.mark.parametrize(
    "names",
    [TASKS * 10 - 5, np.array(["z", "01", "1"])[TASKS], pd.Categorical(np.array(["z", "y", "x"])[TASKS])],
    ids=["numbers", "text", "categories"],
)
def test_the_task_column_is_no_feature_wherever_it_stands(names):
    frame = named(names)[["a", "site", "b", "c"]]
    found = MTMMTSVM(task_column=1, tol=1e-10).fit(frame, Y).decision_function(frame)
    assert_allclose(found, multi_task(tol=1e-10).fit(X, Y).decision_function(X), atol=1e-7)


def test_named_tasks_beside_boolean_features():
    frame = named(pd.Categorical(np.array(["x", "y", "z"])[TASKS])).assign(a=POINTS[:, 0] > 0)
    numbers = np.column_stack([X[:, 0] > 0, X[:, 1:]])
    assert_array_equal(multi_task().fit(frame, Y).predict(frame), multi_task().fit(numbers, Y).predict(numbers))


@pytest.mark.parametrize("counts", [[(50, 10)], [(30, 30)], [(60, 12), (8, 14)]], ids=["rare", "even", "mixed"])
def test_the_names_of_the_classes_do_not_matter(counts):
    rows, y = table(np.random.default_rng(1), counts)
    first, second = (multi_task().fit(rows, np.array(names)[y]) for names in (["a", "b"], ["b", "a"]))
    assert_array_equal(first.decision_function(rows), -second.decision_function(rows))
    assert_array_equal(first.predict(rows) == "a", second.predict(rows) == "b")


def test_the_rarer_class_is_outside_the_spheres():
    far_away = [[50, -50, 50]]
    assert MMTSVM().fit(POINTS, Y).predict(far_away) == [1]
    assert MMTSVM().fit(POINTS, 1 - Y).predict(far_away) == [0]


@pytest.mark.parametrize("s", [0, 0.4, 1])
def test_shared_with_one_task_is_mmtsvm(s):
    found = MTMMTSVM(model="shared", s=s, tol=1e-10).fit(POINTS, Y).decision_function(POINTS)
    assert_allclose(found, MMTSVM(tol=1e-10).fit(POINTS, Y).decision_function(POINTS), atol=1e-7)


def test_each_class_stands_against_the_rest_in_the_tasks_that_have_it():
    model = multi_task().fit(X, THREE_CLASSES)
    scores = model.decision_function(X)
    for label, rows in enumerate([TASKS >= 0, TASKS >= 0, TASKS != 1]):
        alone = multi_task().fit(X[rows], THREE_CLASSES[rows] == label)
        assert_allclose(scores[rows, label], alone.decision_function(X[rows]), atol=1e-10)
    assert np.isfinite(scores).all()
    in_task_1 = np.column_stack([POINTS, np.ones(len(X))])
    assert 2 in model.predict(X)
    assert 2 not in model.predict(in_task_1)


@pytest.mark.parametrize("labels", [Y, 1 - Y, THREE_CLASSES], ids=["rare 1", "rare 0", "three"])
@pytest.mark.parametrize("model", [MMTSVM(kernel="poly"), multi_task(), multi_task(model="shared", kernel="linear")])
def test_stored_arrays_give_the_same_scores(model, labels):
    fitted = clone(model).fit(X, labels)
    loaded = clone(model).load_arrays(safetensors.load(safetensors.save(fitted.to_arrays())))
    assert_array_equal(loaded.decision_function(X), fitted.decision_function(X))
    assert_array_equal(loaded.predict(X), fitted.predict(X))


def test_text_is_stored_without_a_pickle(tmp_path):
    rows, labels = named(np.array(["x", "y", "z"])[TASKS]).to_numpy(), pd.Series(Y).map({0: "soil", 1: "mine"})
    fitted = multi_task().fit(rows, labels)
    np.savez(tmp_path / "model.npz", **fitted.to_arrays())
    with np.load(tmp_path / "model.npz", allow_pickle=False) as arrays:
        assert_array_equal(multi_task().load_arrays(arrays).predict(rows), fitted.predict(rows))


def test_other_arrays_are_refused():
    with pytest.raises(BadInput, match="lack classes"):
        MMTSVM().load_arrays({"weights": np.zeros(3)})


def test_an_unseen_task_is_named():
    with pytest.raises(BadInput, match=r"Task 7 was not seen in training.*Known tasks: 0, 1, 2\."):
        multi_task().fit(X, Y).predict([[0, 0, 0, 7]])


@pytest.mark.parametrize(
    ("model", "rows", "labels", "message"),
    [
        (multi_task(), X, np.where(TASKS == 1, 0, Y), "Task 1 has one class only, 0"),
        (MMTSVM(), X, np.full(len(X), "soil"), "one class only, 'soil'"),
        (multi_task(), named(np.where(np.arange(len(X)) == 4, np.nan, TASKS)), Y, "Row 4 of X has nan as its task"),
        (multi_task(), named(["x", None, *["x"] * (len(X) - 2)]), Y, "Row 1 of X has"),
        (multi_task(), named(TASKS).assign(a=np.nan), Y, "NaN"),
        (MTMMTSVM(task_column=4), X, Y, "X has 4 columns"),
        (multi_task(), X[:, -1:], Y, "Add at least one other column"),
        (MMTSVM(kernel="poly", degree=9), X * 1e30, Y, "overflows"),
        (MMTSVM(), X * 1e200, Y, "overflows"),
    ],
)
def test_bad_rows_get_one_clear_message(model, rows, labels, message):
    with pytest.raises(ValueError, match=message):
        model.fit(rows, labels)


@pytest.mark.parametrize(
    ("name", "values"),
    {
        "v": [0, 1, np.nan, "0.5"],
        "v1": [0, 1.01],
        "v2": [0, 1.01, True],
        "s": [-0.1, 1.1],
        "model": ["other"],
        "kernel": ["sigmoid"],
        "gamma": [0, "scale", np.inf],
        "degree": [0, 2.5],
        "coef0": [-1],
        "tol": [0],
        "max_iter": [0],
        "cache_size": [0],
        "task_column": ["site"],
    }.items(),
)
def test_parameters_out_of_range_are_refused(name, values):
    for value in values:
        with pytest.raises(BadInput, match=f"^{name} must be"):
            multi_task().set_params(**{name: value}).fit(X, Y)


def test_the_example_in_the_docs():
    page = (ROOT / "docs" / "twin-spheres.md").read_text("utf-8")
    names = {}
    exec(page.split("```python")[1].split("```")[0], names)
    assert names["search"].best_score_ > 0.8
    assert_array_equal(names["restored"].predict(names["X"]), names["best"].predict(names["X"]))
