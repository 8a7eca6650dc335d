"""What each Slurm job asks for, as sbatch options."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from adsh_cli.errors import BadInput
from adsh_cli.sweeps.ledger import ask_slurm

WARNING_SECONDS = 90
FEWEST_MINUTES = 3  # Slurm may warn a minute early, and a job must get to start before it.
OWN_OPTIONS = ("array", "output", "error", "signal", "nodes", "ntasks", "ntasks_per_node", "no_requeue", "clusters")
REFUSED_OPTIONS = {
    **dict.fromkeys(OWN_OPTIONS, "The sweep relies on its own value"),
    **{key: f"Use --{key}" for key in ("time", "partition", "wait")},
}
# Since Slurm 22.05, srun does not always inherit the job's cores.
SETUP = ['export SRUN_CPUS_PER_TASK="$SLURM_CPUS_PER_TASK" OMP_NUM_THREADS="${OMP_NUM_THREADS:-$SLURM_CPUS_PER_TASK}"']


@dataclass(frozen=True, kw_only=True)
class Resources:
    device: str = "auto"
    partition: str | None = None
    time: str = "2:00:00"
    gpus: str | None = None
    """`N` or `TYPE:N`. Default: 1 where the partition has GPUs."""
    cpus: int = 2
    memory: str | None = None
    account: str | None = None
    parallel: int = 256
    sbatch: Mapping[str, str | bool] = field(default_factory=dict)
    """Further options by their long names. True stands for one that takes no value."""

    def __post_init__(self) -> None:
        if minutes(self.time) < FEWEST_MINUTES:
            raise BadInput(
                f"--time must be {FEWEST_MINUTES} minutes or more, as a job is told to stop {WARNING_SECONDS} s before "
                f"its limit. Slurm reads '{self.time}' as less; two hours are 120 or 2:00:00."
            )
        if self.gpus is not None and not re.fullmatch(r"([\w.-]+:)?\d+", str(self.gpus)):
            raise BadInput(f"--gpus cannot be '{self.gpus}'. Give a number, or a type and a number, such as a100:1.")
        if self.device not in ("auto", "cpu", "cuda"):
            raise BadInput(f"On Slurm, --device is auto, cpu or cuda, not '{self.device}'. --gpus chooses the GPU.")
        for flag, value in (("--cpus", self.cpus), ("--parallel", self.parallel)):
            if value < 1:
                raise BadInput(f"{flag} must be 1 or more, not {value}.")
        for key in self._extra:
            if key in REFUSED_OPTIONS or not re.fullmatch(r"[a-z][a-z_]+", key):
                remedy = REFUSED_OPTIONS.get(key, "Give a long name, such as qos=high")
                raise BadInput(f"--sbatch cannot set '{key.replace('_', '-')}'. {remedy}.")
        for given in (self.partition, self.memory, self.account, *self._extra.values()):
            if not str(given).isprintable():
                raise BadInput(f"A value for sbatch must be one line of text, and {given!r} is not.")

    @property
    def _extra(self) -> dict[str, str | bool]:
        return {key.lstrip("-").replace("-", "_"): value for key, value in self.sbatch.items()}

    @property
    def _asks_for_gpus_itself(self) -> bool:
        return any(key.startswith("gpus") for key in self._extra) or "gpu" in str(self._extra.get("gres"))

    @cached_property
    def _gres(self) -> str | None:
        if self.gpus is not None:
            return f"gpu:{self.gpus}" if int(str(self.gpus).rpartition(":")[2]) else None
        if self.device == "cpu" or self._asks_for_gpus_itself:
            return None
        partition = [f"--partition={self.partition}"] if self.partition else []
        offered = self.device == "cuda" or "gpu" in ask_slurm("sinfo", "--noheader", "--format=%G", *partition)
        return "gpu:1" if offered else None

    def uses_cuda(self, images: bool) -> bool:
        return images and self.device != "cpu" and (self._asks_for_gpus_itself or self._gres is not None)

    def parameters(self, name: str, images: bool, after: str | None = None) -> dict[str, Any]:
        """For submitit's SlurmExecutor. `after` is a job that must end first."""
        extra = {"requeue": True, **self._extra}
        dependencies = [extra.pop("dependency", None), after and f"afterany:{after}"]
        return {
            "job_name": extra.pop("job_name", None) or re.sub(r"[^\w.-]", "_", f"adsh-{name}", flags=re.ASCII),
            "partition": self.partition,
            "time": minutes(self.time),
            "gres": self._gres if images else None,
            "cpus_per_task": self.cpus,
            "mem": self.memory,
            "account": self.account,
            "array_parallelism": self.parallel,
            "dependency": ",".join(map(str, filter(None, dependencies))) or None,
            "signal_delay_s": WARNING_SECONDS,
            "stderr_to_stdout": True,
            "wckey": None,
            "setup": SETUP,
            "additional_parameters": extra,
        }


def minutes(time: str) -> int:
    """A time limit in any of sbatch's forms."""
    match = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", str(time).strip())
    if not match:
        raise BadInput(f"--time cannot be '{time}'. Give minutes, HOURS:MM:SS or DAYS-HOURS, as for sbatch.")
    parts = [int(part) for part in match[2].split(":")]
    units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
    seconds = int(match[1] or 0) * 86_400 + sum(part * unit for part, unit in zip(parts, units, strict=False))
    return math.ceil(seconds / 60)
