"""One line of a run's log. It holds counts; every score is derived from them."""

from pydantic import BaseModel

Matrix = list[list[int]]
"""A confusion matrix: rows are true classes, columns predicted ones."""


class TaskResult(BaseModel):
    task: str
    confusion: Matrix
    auc: float | None = None


class PseudoLabels(BaseModel):
    """Per class, over the steps since the previous evaluation."""

    thresholds: list[float] | None
    kept: list[int]
    checked: list[int]
    """The kept ones that are truly unlabelled and whose hidden label is known."""
    correct: list[int]


class Evaluation(BaseModel):
    step: int
    seconds: float
    """Training time so far, or a table's fit time. Compilation is not part of it."""
    loss: float | None = None
    confusion: Matrix
    """With tasks, the sum of theirs."""
    corrected_confusion: Matrix | None = None
    """After subtracting the log of the labelled prior from the logits. None for a head that is already balanced."""
    tasks: list[TaskResult] = []
    pseudo_labels: PseudoLabels | None = None
