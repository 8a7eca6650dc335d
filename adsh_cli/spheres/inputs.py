"""Checks on what the estimators are given: their parameters, and the column that names the tasks."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_array

from adsh_cli.errors import BadInput
from adsh_cli.spheres.kernels import KINDS

Rule = tuple[str, Callable[[Any], bool]]


def _number(wording: str, test: Callable[[Any], bool], kind: type = Real) -> Rule:
    return wording, lambda value: isinstance(value, kind) and not isinstance(value, bool) and test(value)


def _word(*words: str) -> Rule:
    return " or ".join(map(repr, words)), lambda value: isinstance(value, str) and value in words


_NONE: Rule = ("None", lambda value: value is None)
_POSITIVE = _number("a positive number", lambda value: 0 < value < math.inf)
_COUNT = _number("a whole number from 1", lambda value: value >= 1, Integral)
_SHARE = _number("above 0 and at most 1", lambda value: 0 < value <= 1)
_RULES: dict[str, tuple[Rule, ...]] = {
    "model": (_word("paper", "shared"),),
    "task_column": (_number("a column's index", lambda value: True, Integral), _NONE),
    "kernel": (_word(*KINDS),),
    "gamma": (_POSITIVE, _word("auto")),
    "degree": (_COUNT,),
    # A negative one makes the polynomial kernel indefinite, and distances meaningless.
    "coef0": (_number("a number from 0", lambda value: 0 <= value < math.inf),),
    "v": (_number("above 0 and below 1", lambda value: 0 < value < 1), _NONE),
    "v1": (_SHARE,),
    "v2": (_SHARE,),
    "s": (_number("from 0 to 1", lambda value: 0 <= value <= 1),),
    "tol": (_POSITIVE,),
    "max_iter": (_COUNT, _NONE),
    "cache_size": (_POSITIVE,),
}


def check_parameters(parameters: dict[str, Any]) -> None:
    for name, rules in _RULES.items():
        if name in parameters and not any(test(parameters[name]) for _, test in rules):
            raise BadInput(f"{name} must be {', or '.join(wording for wording, _ in rules)}; got {parameters[name]!r}.")


def split_task_column(table: np.ndarray, column: int) -> tuple[np.ndarray, np.ndarray]:
    """The features as floats, and each row's task as a number or as text."""
    width = table.shape[1]
    if not -width <= column < width:
        raise BadInput(f"task_column is {column}, but X has {width} columns. Give an index from 0 to {width - 1}.")
    if width == 1:
        raise BadInput("X has 1 feature(s), and that is the task column. Add at least one other column.")
    names = table[:, column].tolist()
    for name in dict.fromkeys(names):
        if not (isinstance(name, str) or (isinstance(name, Real | np.bool_) and math.isfinite(name))):
            row = next(row for row, other in enumerate(names) if other is name)
            raise BadInput(f"Row {row} of X has {name} as its task. Give every row a task's name or number.")
    return check_array(np.delete(table, column, axis=1), dtype=np.float64, input_name="X"), np.array(names)


def task_indices(names: np.ndarray, known: np.ndarray) -> np.ndarray:
    index_of = {name: index for index, name in enumerate(known.tolist())}
    try:
        return np.array([index_of[name] for name in names.tolist()], np.int64)
    except KeyError as error:
        listing = ", ".join(map(shown, known[:10])) + (", ..." if len(known) > 10 else "")
        raise BadInput(
            f"Task {shown(error.args[0])} was not seen in training, so it has no spheres. "
            f"Train with rows of that task, or leave its rows out. Known tasks: {listing}."
        ) from None


def shown(name: Any) -> str:
    """A task or a class as its owner wrote it: 3 rather than np.float64(3.0)."""
    return repr(str(name)) if isinstance(name, str) else str(name).removesuffix(".0")
