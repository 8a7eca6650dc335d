"""Long-tailed labelled and unlabelled sets, drawn from a data set's training images."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from adsh_cli.data.store import Prepared
from adsh_cli.errors import BadInput
from adsh_cli.settings import Settings

MOST_VALIDATION_PER_CLASS = 500


class SplitSettings(Settings):
    split_seed: int = Field(0, ge=0, lt=2**32)
    """Chooses the images of the split. It follows `seed` unless given."""
    n1: int | None = Field(None, ge=1)
    """Labelled images of the largest class. Without it, the data set is used as it is."""
    m1: int | None = Field(None, ge=0)
    """Unlabelled images of the largest class. Without it, the pool is the data set's own unlabelled part."""
    gamma_l: float = Field(1.0, ge=1)
    """Largest over smallest labelled class."""
    gamma_u: float = Field(1.0, ge=1)
    """Largest over smallest unlabelled class. At 1, every class has `m1` images."""
    reverse_unlabeled: bool = False
    """Turn the pool's counts round, so that the rarest labelled class is its commonest."""
    labeled_in_pool: bool = True
    """Whether the labelled images are in the pool too, as in the authors' code."""
    validation: bool = False
    """Score on training images that the split leaves unused, and never on the test set."""

    @model_validator(mode="after")
    def _sizes_are_given(self) -> Self:
        if self.n1 is None and (self.m1 is not None or self.gamma_l != 1):
            raise ValueError("A split needs --n1, the number of labelled images of the largest class")
        if self.m1 is None and (self.gamma_u != 1 or self.reverse_unlabeled):
            raise ValueError("Shaping the pool needs --m1, the number of unlabelled images of the largest class")
        return self

    @property
    def pool_matches_labeled(self) -> bool:
        return (
            self.m1 is not None and self.gamma_u == self.gamma_l and (not self.reverse_unlabeled or self.gamma_u == 1)
        )


@dataclass(frozen=True)
class Rows:
    """Some images of one part of a data set."""

    part: str
    rows: np.ndarray
    labels: np.ndarray | None


@dataclass(frozen=True)
class Split:
    labeled: Rows
    unlabeled: Rows
    """Its labels, where it has any, are hidden ones."""
    scored: Rows


def long_tail(largest: int, gamma: float, classes: int) -> list[int]:
    ratio = (1 / gamma) ** (1 / (classes - 1))
    return [math.floor(largest * ratio**rank) for rank in range(classes - 1)] + [math.floor(largest / gamma)]


def make_split(data: Prepared, settings: SplitSettings) -> Split:
    labels = np.array(data.array("train_labels"))
    if settings.n1 is None:
        labeled, unlabeled, unused = np.arange(len(labels)), np.arange(0), np.arange(0)
    else:
        labeled, unlabeled, unused = _draw(data, labels, settings, settings.n1)
    for name, count in zip(data.classes, np.bincount(labels[labeled], minlength=len(data.classes)), strict=True):
        if count == 0:
            remedy = "Raise --n1 or lower --gamma." if settings.n1 else "Add one, or remove the class."
            raise BadInput(f"Class '{name}' would have no labelled image. {remedy}")
    if settings.m1 is None and data.has("unlabeled_images"):
        pool = Rows("unlabeled", np.arange(len(data.array("unlabeled_images"))), None)
    else:
        pool = Rows("train", unlabeled, labels[unlabeled])
    scored = _validation_rows(data, labels, unused) if settings.validation else _whole_part(data, "test")
    return Split(Rows("train", labeled, labels[labeled]), pool, scored)


def _draw(data: Prepared, labels: np.ndarray, settings: SplitSettings, n1: int) -> list[np.ndarray]:
    available = np.bincount(labels, minlength=len(data.classes))
    order = data.facts.get("tail_order") or np.argsort(-available, kind="stable").tolist()
    labeled_counts = long_tail(n1, settings.gamma_l, len(order))
    unlabeled_counts = long_tail(settings.m1 or 0, settings.gamma_u, len(order))
    if settings.reverse_unlabeled:
        unlabeled_counts.reverse()
    per_class = []
    for label, labeled, unlabeled in zip(order, labeled_counts, unlabeled_counts, strict=True):
        if labeled + unlabeled > available[label]:
            raise BadInput(
                f"Class '{data.classes[label]}' has {available[label]} training images, and the split asks for "
                f"{labeled + unlabeled} ({labeled} labelled, {unlabeled} unlabelled). Lower --n1 or --m1."
            )
        # NumPy promises that RandomState's streams never change; it does not for Generator's.
        shuffled = np.random.RandomState([settings.split_seed, label]).permutation(np.flatnonzero(labels == label))
        used = labeled + unlabeled
        per_class.append((shuffled[:labeled], shuffled[labeled:used], shuffled[used:][-MOST_VALIDATION_PER_CLASS:]))
    return [np.concatenate(rows) for rows in zip(*per_class, strict=True)]


def _validation_rows(data: Prepared, labels: np.ndarray, unused: np.ndarray) -> Rows:
    if data.has("validation_images"):
        return _whole_part(data, "validation")
    lacking = sorted(set(range(len(data.classes))) - set(labels[unused]))
    if lacking:
        raise BadInput(
            f"--validation scores on training images that the split leaves unused, and class "
            f"'{data.classes[lacking[0]]}' has none. Use a smaller --n1 or --m1, or prepare the data with a val folder."
        )
    return Rows("train", unused, labels[unused])


def _whole_part(data: Prepared, part: str) -> Rows:
    labels = np.array(data.array(f"{part}_labels"))
    return Rows(part, np.arange(len(labels)), labels)
