"""The class-balanced loss (Cui et al., CVPR 2019), in its softmax form."""

from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from adsh_cli.vision.batch import Batch
from adsh_cli.vision.methods.base import Method, Outcome, Problem
from adsh_cli.vision.model import Model
from adsh_cli.vision.settings import ImageSettings


class CblSettings(ImageSettings):
    beta: float = Field(0.9999, ge=0, lt=1)
    """A class of n images counts as (1 − βⁿ)/(1 − β) effective ones."""


class ClassBalancedLoss(Method):
    Settings: ClassVar[type[ImageSettings]] = CblSettings
    balances_head = True
    weights: Tensor

    def __init__(self, settings: CblSettings, problem: Problem) -> None:
        super().__init__(settings, problem)
        inverse_effective = (1 - settings.beta) / (1 - torch.pow(settings.beta, self.counts.double()))
        self.register_buffer("weights", (inverse_effective / inverse_effective.mean()).float())

    def loss(self, model: Model, batch: Batch) -> Outcome:
        return Outcome(self.labeled_loss(model.each(*batch.labeled), batch.labels, self.weights[batch.labels]))
