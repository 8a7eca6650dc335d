"""The device and how it is driven. None of this is part of a run's id."""

import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from adsh_cli.errors import AdshError, BadInput


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype = torch.float32
    """Of the backbone's arithmetic. Weights, logits and probabilities are always float32."""
    accelerate: bool = False
    """Compile the network, and capture the step in a CUDA graph."""

    @property
    def on_cpu(self) -> bool:
        return self.device.type == "cpu"

    def upload(self, array: np.ndarray) -> torch.Tensor:
        """Copy to the device without making the host wait for it."""
        tensor = torch.from_numpy(array)
        if self.device.type == "cuda":
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)

    def synchronize(self) -> None:
        if not self.on_cpu:
            torch.accelerator.synchronize(self.device)

    def describe(self) -> str:
        if self.device.type == "cuda":
            return torch.cuda.get_device_name(self.device)
        threads = torch.get_num_threads()
        return f"CPU ({platform.machine()}, {threads} thread{'s' * (threads > 1)})" if self.on_cpu else "Apple MPS"


def choose_runtime(device: str = "auto", eager: bool = False) -> Runtime:
    name = device.lower()
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", name):
        raise BadInput(f"Unknown device '{device}'. Choose from: auto, cpu, mps, cuda, cuda:N.")
    if name == "mps" and not torch.backends.mps.is_available():
        raise BadInput("--device mps was asked for, and torch finds no Apple GPU here. Use --device cpu.")
    if name in ("cpu", "mps"):
        return Runtime(torch.device(name))
    index, count = int(name.partition(":")[2] or 0), torch.cuda.device_count()
    if index >= count:
        found = f"only {count} CUDA GPU{'s' * (count > 1)}" if count else "no CUDA GPU"
        raise BadInput(f"--device {device} was asked for, and torch finds {found} here. Use --device cpu or auto.")
    torch.cuda.set_device(index)
    torch.backends.cudnn.benchmark = True
    dtype = torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return Runtime(torch.device("cuda", index), dtype, accelerate=not eager)


@contextmanager
def explaining_memory() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        # Only CUDA has a type of error for it.
        if not isinstance(error, torch.OutOfMemoryError) and not re.search("out of memory|allocate memory", str(error)):
            raise
        raise AdshError(
            "The device ran out of memory. Free some and run the same command to resume, or start a smaller run with "
            "--set batch_size=N, --set unlabeled_ratio=N or another --network."
        ) from error
