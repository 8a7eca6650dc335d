"""Scores from confusion matrices, as fractions. A class with no test item has no recall and enters no mean."""

from collections.abc import Iterable, Sequence
from statistics import fmean, geometric_mean
from typing import Any

from adsh_cli.records.description import RunDescription
from adsh_cli.records.evaluation import Evaluation, Matrix

GROUPS = ("head", "middle", "tail")


def recalls(confusion: Matrix) -> list[float | None]:
    return [row[index] / sum(row) if sum(row) else None for index, row in enumerate(confusion)]


def matrix_scores(confusion: Matrix) -> dict[str, float]:
    defined = [recall for recall in recalls(confusion) if recall is not None]
    return {
        "accuracy": sum(row[index] for index, row in enumerate(confusion)) / sum(map(sum, confusion)),
        "balanced_accuracy": fmean(defined),
        "gmean": geometric_mean(defined) if min(defined) > 0 else 0.0,
    }


def overall_scores(evaluation: Evaluation) -> dict[str, float | None]:
    """Accuracy, balanced accuracy, g-mean and AUC; with several tasks, their means over tasks."""
    per_task = [matrix_scores(task.confusion) for task in evaluation.tasks] or [matrix_scores(evaluation.confusion)]
    means = {name: fmean(scores[name] for scores in per_task) for name in per_task[0]}
    return {**means, "auc": _mean_of_defined(task.auc for task in evaluation.tasks)}


def largest_first(labeled_counts: Sequence[int]) -> list[int]:
    return sorted(range(len(labeled_counts)), key=lambda index: -labeled_counts[index])


def class_groups(labeled_counts: Sequence[int]) -> dict[str, list[int]]:
    """Thirds of the classes by labelled count: 3, 4 and 3 of ten. Two classes have no middle."""
    order = largest_first(labeled_counts)
    third = max(1, len(order) // 3)
    return dict(zip(GROUPS, (order[:third], order[third:-third], order[-third:]), strict=True))


def group_scores(confusion: Matrix, labeled_counts: Sequence[int]) -> dict[str, float | None]:
    per_class = recalls(confusion)
    return {
        group: _mean_of_defined(per_class[index] for index in members)
        for group, members in class_groups(labeled_counts).items()
    }


def summarize(description: RunDescription, status: str, evaluation: Evaluation | None) -> dict[str, Any]:
    """The object that `--json` prints."""
    summary: dict[str, Any] = {
        "run": description.id,
        "status": status,
        "dataset": description.dataset,
        "method": description.method,
        "seed": description.seed,
        "parent": description.parent and description.parent.id,
        **dict.fromkeys(("step", "accuracy", "balanced_accuracy", "gmean", "auc", "per_class", "confusion")),
    }
    if evaluation is None:
        return summary
    summary |= overall_scores(evaluation)
    summary["step"] = evaluation.step
    summary["per_class"] = dict(zip(description.classes, recalls(evaluation.confusion), strict=True))
    summary["confusion"] = evaluation.confusion
    if evaluation.corrected_confusion:
        summary["prior_corrected"] = matrix_scores(evaluation.corrected_confusion)
    if len(evaluation.tasks) > 1:
        summary["tasks"] = {
            task.task: {**matrix_scores(task.confusion), "auc": task.auc, "confusion": task.confusion}
            for task in evaluation.tasks
        }
    return summary


def _mean_of_defined(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return fmean(defined) if defined else None
