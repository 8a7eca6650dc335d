"""Real worker processes. Each costs seconds to start, so there are few of these."""

import multiprocessing
import os
import signal
import subprocess
import sys

from adsh_cli.records.folder import RunFolder
from adsh_cli.sweeps import Local, Sweep
from adsh_cli.sweeps.attempt import Bench
from adsh_cli.watching import stop_on_signals
from tests.sweeps.conftest import DIGITS, SUPERVISED, SVC, statuses, weights


def test_ctrl_c_makes_the_worker_checkpoint(experiment, workspace):
    path = experiment("seeds = 2\n", DIGITS.replace("steps = 2", "steps = 100_000"), SUPERVISED)
    sent = []

    def interrupt_once_training(activity, done, total):
        if done and not sent:
            sent.append(signal.raise_signal(signal.SIGINT))

    place = Local(device="cpu", workers=1)
    assert [each.ending for each in Sweep(path, place).run(interrupt_once_training)] == ["interrupted"] * 2
    assert not multiprocessing.active_children()
    first, second = Sweep(path, place).standings
    assert (first.stage, second.stage) == ("resumable", "missing")
    assert first.step > 0
    assert weights(RunFolder.of(workspace.results, first.run.id))
    assert statuses(workspace) == ["interrupted"]


def test_a_killed_worker_fails_one_run_and_the_next_worker_does_the_rest(experiment, blobs, workspace):
    workers = []

    def kill_the_first(*_):
        for worker in multiprocessing.active_children():
            if not workers:
                worker.kill()
            workers.append(worker.pid)

    outcomes = Sweep(experiment("seeds = 4\n", SVC), Local(workers=1)).run(kill_the_first)
    assert [each.ending for each in outcomes] == ["failed", "finished", "finished", "finished"]
    assert "worker process was killed" in outcomes[0].cause
    assert len(set(workers)) == 2


def test_workers_do_not_outlive_a_killed_sweep_and_tables_need_no_torch(experiment, blobs, workspace, tmp_path):
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')", encoding="utf-8")
    command = [sys.executable, "-m", "adsh_cli", "sweep", experiment("seeds = 100\n", SVC), "--workers", "1"]
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, encoding="utf-8") as sweep:
        first_ending = next(line for line in sweep.stderr if line.startswith("[1/100]"))
        sweep.kill()
        # The pipe ends only when the worker, which shares it, is gone too.
        _, rest = sweep.communicate(timeout=120)
    assert "finished" in first_ending
    assert "Traceback" not in rest
    assert set(statuses(workspace)) <= {"finished", "interrupted"}
    assert len(statuses(workspace)) < 100


def test_a_signal_ends_the_fit_of_a_table(experiment, blobs, workspace, monkeypatch):
    (run,) = Sweep(experiment(SVC)).plan.runs
    monkeypatch.setattr("adsh_cli.tabular.training.train", lambda *_: signal.raise_signal(signal.SIGTERM))
    with stop_on_signals() as stop:
        assert Bench(workspace, "cpu").attempt(run, stop).ending == "interrupted"
    assert statuses(workspace) == ["interrupted"]
