"""Where each run of a sweep stands, from the run folders and Slurm's queue."""

from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from adsh_cli.records.folder import DamagedRun, RunFolder
from adsh_cli.sweeps.planning import Run

Stage = Literal["finished", "resumable", "running elsewhere", "queued", "missing", "diverged", "damaged"]
STAGE_OF_STATUS: dict[str, Stage] = {"finished": "finished", "running": "running elsewhere", "diverged": "diverged"}


@dataclass(frozen=True)
class Standing:
    run: Run
    stage: Stage
    step: int = 0
    message: str | None = None
    """Why its last attempt ended early, where that is known."""

    @property
    def needed(self) -> bool:
        """A diverged run is not: it would diverge again."""
        return self.stage in ("resumable", "missing")

    @property
    def under_way(self) -> bool:
        return self.stage in ("running elsewhere", "queued")


def standing_of(run: Run, results: Path, queued: Container[str] = ()) -> Standing:
    folder = RunFolder.of(results, run.id)
    if not folder.exists():
        return Standing(run, "queued" if run.id in queued else "missing")
    try:
        state = folder.state()
    except DamagedRun as error:
        return Standing(run, "damaged", message=str(error))
    stage = STAGE_OF_STATUS.get(state.status, "queued" if run.id in queued else "resumable")
    return Standing(run, stage, state.step, state.message)


def survey(runs: Iterable[Run], results: Path, queued: Container[str] = ()) -> list[Standing]:
    """A run that is only a parent drops out once its cRT runs are finished."""
    standings = [standing_of(run, results, queued) for run in runs]
    awaited = {each.run.parent_id for each in standings if each.stage != "finished"}
    return [each for each in standings if each.run.in_table or each.run.id in awaited]


def count_stages(standings: Iterable[Standing]) -> Counter[Stage]:
    """The three usual stages are there even at zero."""
    counts: Counter[Stage] = Counter({"finished": 0, "resumable": 0, "missing": 0})
    counts.update(each.stage for each in standings)
    return counts
