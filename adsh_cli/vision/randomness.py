"""Randomness as a function of the seed and a position in the run.

Resuming therefore needs no generator state, and evaluating cannot disturb training.
"""

import hashlib

import numpy as np
import torch


def derive_seed(*position: int | str) -> int:
    return int.from_bytes(hashlib.sha256(repr(position).encode()).digest()[:7])


def host_generator(*position: int | str) -> np.random.Generator:
    return np.random.default_rng(derive_seed(*position))


class Dice:
    """Random tensors on a device, and a host generator for choices that decide which code runs."""

    def __init__(self, device: torch.device, *position: int | str) -> None:
        self.host = host_generator(*position)
        self._device = device
        self._generator = torch.Generator(device).manual_seed(derive_seed(*position))

    def uniform(self, count: int, low: float = 0.0, high: float = 1.0) -> torch.Tensor:
        return torch.rand(count, generator=self._generator, device=self._device) * (high - low) + low

    def below(self, count: int, bound: int) -> torch.Tensor:
        return torch.randint(bound, (count,), generator=self._generator, device=self._device)

    def signs(self, count: int) -> torch.Tensor:
        return self.below(count, 2) * 2.0 - 1

    def permutation(self, count: int) -> torch.Tensor:
        return self.uniform(count).argsort(stable=True)
