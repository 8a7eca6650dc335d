"""Classifier re-training (Kang et al., ICLR 2020): a new head on a frozen backbone, from balanced samples."""

from pydantic import Field

from adsh_cli.settings import Settings
from adsh_cli.vision.methods.resampling import Resampling


class CrtSettings(Settings):
    """All else is the parent's: the split, the network and the weak view."""

    seed: int = Field(0, ge=0, lt=2**32)
    """The parent's unless given."""
    steps: int = Field(10_000, ge=1, le=10**8)
    """Shorter after a short parent."""
    evaluations: int = Field(20, ge=0)
    """How many evenly spaced evaluations are recorded."""
    lr: float = Field(0.002, gt=0)
    """Adam's, constant."""
    batch_size: int = Field(64, ge=2, le=2**14)
    """Labelled images per step."""


class Crt(Resampling):
    frozen_backbone = True
