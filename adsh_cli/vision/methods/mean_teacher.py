"""Mean Teacher (Tarvainen and Valpola, NeurIPS 2017): agree with the moving average on another weak view."""

from typing import Any, ClassVar

from pydantic import Field

from adsh_cli.vision.batch import Batch
from adsh_cli.vision.methods.base import Method, Outcome, Problem
from adsh_cli.vision.model import Model
from adsh_cli.vision.settings import ImageSettings


class MeanTeacherSettings(ImageSettings):
    unlabeled_weight: float = Field(50.0, ge=0)
    """Of the consistency loss, once it has risen."""
    ramp: float = Field(0.4, gt=0, le=1)
    """The share of the run over which that weight rises."""


class MeanTeacher(Method):
    Settings = MeanTeacherSettings
    recipe_defaults: ClassVar[dict[str, dict[str, Any]]] = {"paper": {"unlabeled_ratio": 1}}
    settings: MeanTeacherSettings

    def __init__(self, settings: MeanTeacherSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        self.unlabeled_views = ("weak", "weak")

    def loss(self, model: Model, batch: Batch) -> Outcome:
        supervised = self.labeled_loss(model.each(*batch.labeled), batch.labels)
        target = model.teacher(batch.unlabeled[0]).softmax(1)
        with model.keeping_statistics():
            student = model(batch.unlabeled[1]).softmax(1)
        weight = self.settings.unlabeled_weight * (batch.progress / self.settings.ramp).clamp(max=1)
        return Outcome(supervised + weight * (student - target).square().mean(), target.argmax(1))
