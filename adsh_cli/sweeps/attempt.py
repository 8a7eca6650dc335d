"""One try at one run, in a worker or in a Slurm job. Whatever goes wrong becomes its outcome."""

import gc
import logging
import signal
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from types import FrameType

from adsh_cli import runner
from adsh_cli.errors import AdshError
from adsh_cli.records.recorder import AlreadyRunning, Interrupted
from adsh_cli.sweeps.planning import Run
from adsh_cli.sweeps.tally import Outcome
from adsh_cli.watching import STOP_SIGNALS, StopRequest, Watcher
from adsh_cli.workspace import Workspace

logger = logging.getLogger(__name__)


class Halt(StopRequest):
    """A stop request that also ends the fit of a table, which has no step to stop after."""

    fitting = False

    def handle(self, number: int, _: FrameType | None) -> None:
        self.requested, self.signal = True, self.signal or number
        if self.fitting:
            self.fitting = False
            raise KeyboardInterrupt("The fit was interrupted. The same command starts it again.")


@contextmanager
def halting() -> Iterator[Halt]:
    halt = Halt()
    previous = [signal.signal(number, halt.handle) for number in STOP_SIGNALS]
    try:
        yield halt
    finally:
        for number, handler in zip(STOP_SIGNALS, previous, strict=True):
            signal.signal(number, handler)


@dataclass(frozen=True)
class Bench:
    """Where and how a process trains."""

    workspace: Workspace
    device: str
    eager: bool = False

    def attempt(self, run: Run, halt: Halt, watcher: Watcher | None = None) -> Outcome:
        try:
            self._execute(run, halt, watcher)
        except AlreadyRunning:
            return Outcome(run, "running elsewhere")
        except (Interrupted, KeyboardInterrupt):
            return Outcome(run, "interrupted")
        except (AdshError, OSError) as error:
            return Outcome(run, "failed", str(error))
        except Exception as error:
            logger.warning("%s", traceback.format_exc().rstrip())
            return Outcome(run, "failed", f"{type(error).__name__}: {error}")
        finally:
            if self.device != "cpu":
                gc.collect()  # The next run needs the GPU memory that this one's cycles hold.
        return Outcome(run, "finished")

    def _execute(self, run: Run, halt: Halt, watcher: Watcher | None) -> None:
        is_table = run.description.kind == "table"
        workspace = replace(self.workspace, update_database=False)
        device = "cpu" if is_table else self.device
        try:
            halt.fitting = is_table
            if halt.requested:
                raise Interrupted
            runner.execute(run.description, workspace, device, eager=self.eager, watcher=watcher, stop=halt)
        finally:
            halt.fitting = False
