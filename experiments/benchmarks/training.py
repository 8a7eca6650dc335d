"""The speed of image training beside a plain baseline, with every target.

    python experiments/benchmarks/training.py [--device cpu] [--only step methods] [--quick]

The images are noise of CIFAR-10's shape, split as 1500/3000 with γ = 100: speed does not depend on their content.
On a GPU, falling back to eager steps ends the benchmark with an error.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from plain_baseline import plain_steps, strong_view
from torch.utils.flop_counter import FlopCounterMode

from adsh_cli import runner
from adsh_cli.catalog import METHODS
from adsh_cli.data.store import drafting
from adsh_cli.files import write_atomically
from adsh_cli.vision.augmentation import Augmenter, Normalize
from adsh_cli.vision.capture import make_stepper
from adsh_cli.vision.checkpoint import Checkpoint
from adsh_cli.vision.feed import Feed
from adsh_cli.vision.loop import CHECKPOINT_SECONDS
from adsh_cli.vision.pool import PoolAtStep
from adsh_cli.vision.randomness import Dice
from adsh_cli.vision.run_setup import set_up
from adsh_cli.vision.runtime import choose_runtime
from adsh_cli.vision.schedule import stage_at
from adsh_cli.vision.settings import FULL_STEPS, ImageSettings
from adsh_cli.vision.stopwatch import Stopwatch
from adsh_cli.workspace import Workspace

SPLIT = {"dataset": "noise", "n1": 1500, "m1": 3000, "gamma": 100, "recipe": "paper"}
TEST_IMAGES = 10_000
AUTHORS_WORKERS = 4


def show(name: str, value: str, target: str = "", met: bool = False) -> None:
    verdict = f"target {target}: {'met' if met else 'MISSED'}" if target else ""
    print(f"{name:<52} {value:>16}   {verdict}".rstrip(), flush=True)


class Run:
    """A run whose steps are taken as the training loop takes them."""

    def __init__(self, bench: "Bench", method: str, **changes: Any) -> None:
        description = runner.plan({**SPLIT, "method": method, **changes}, bench.workspace)
        self.setup = set_up(description, runner.open_data(description, bench.workspace), bench.runtime)
        self.learner = self.setup.learner
        self.feed = Feed(self.setup.data, self.learner.method, stage_at(self.learner.settings, 0))
        self.stepper = make_stepper(self.learner, self.feed.batch(0), self.feed.batch(1))
        if bench.on_gpu and self.stepper.mode != "captured":
            sys.exit(f"{method} was not captured: {self.stepper.mode}")
        self.pool = PoolAtStep(self.learner, self.setup.data, 0, Stopwatch(bench.runtime), lambda: None)
        self._steps = itertools.count()

    def step(self) -> None:
        self.stepper.step(self.feed.batch(next(self._steps)))

    def image_count(self) -> float:
        """Images through the network in a step. One without a backward pass counts a third."""
        model, counted = self.learner.model, []
        forward = model.forward

        def counting(network: Any, images: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
            counted.append(len(images) * (1 if torch.is_grad_enabled() else 1 / 3))
            return forward(network, images, dtype)

        model.forward = counting
        self.learner.method.loss(model, self.feed.batch(0))
        model.forward = forward
        return sum(counted)


class Bench:
    def __init__(self, folder: Path, device: str, quick: bool) -> None:
        self.workspace = Workspace(folder / "results", folder / "data")
        self.runtime = choose_runtime(device)
        self.on_gpu = self.runtime.device.type == "cuda"
        self.quick = quick
        self.batch_size = 2 if quick else 64
        self.images = np.random.default_rng(0).integers(0, 256, (45_000, 32, 32, 3), dtype=np.uint8)
        with drafting(self.workspace.data) as draft:
            for part, count in (("train", len(self.images)), ("test", 10)):
                draft.write(f"{part}_images", self.images[:count])
                draft.write(f"{part}_labels", np.arange(count) % 10)
            facts = {"mean": [0.5] * 3, "std": [0.25] * 3, "tail_order": list(range(10))}
            draft.commit("noise", "image", list("0123456789"), facts)

    def seconds(self, work: Callable[[], Any], on_cpu: int, on_gpu: int) -> float:
        """The mean over so many calls, after a fifth as many to warm up."""
        calls = 1 if self.quick else on_gpu if self.on_gpu else on_cpu
        for count in (max(1, calls // 5), calls):
            self.runtime.synchronize()
            start = time.perf_counter()
            for _ in range(count):
                work()
        self.runtime.synchronize()
        return (time.perf_counter() - start) / calls

    def augmentation(self) -> None:
        threads, images = torch.get_num_threads(), self.images[: 64 if self.quick else 1024]
        torch.set_num_threads(1)
        augmenter, dice = Augmenter(ImageSettings(), Normalize([0.5] * 3, [0.25] * 3)), Dice(torch.device("cpu"), 0)
        ours = len(images) / self.seconds(lambda: augmenter.strong(torch.from_numpy(images), dice), 20, 20)
        pillow = len(images) / self.seconds(lambda: torch.stack([strong_view(image) for image in images]), 4, 4)
        torch.set_num_threads(threads)
        show("Strong views on one core, Pillow", f"{pillow:,.0f} /s")
        show("Strong views on one core, batched", f"{ours:,.0f} /s")
        show("  ratio", f"{ours / pillow:.1f}×", "at least 4", ours >= 4 * pillow)

    def step(self) -> None:
        run = Run(self, "adsh", batch_size=self.batch_size)
        tuned, gpu = self.seconds(run.step, 8, 1024), self.on_gpu
        show("Paper step, tuned", f"{tuned * 1000:,.2f} ms", "at most 2.5 ms on an H100" * gpu, tuned <= 0.0025)
        show("  a full run's steps", f"{tuned * FULL_STEPS / 60:,.0f} min")
        if gpu:
            peak = torch.cuda.max_memory_reserved() / 1e9
            show("  peak GPU memory", f"{peak:.1f} GB", "under 8 GB", peak < 8)
        else:
            self._floor(run, tuned)
        self._between_epochs(run, tuned)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        for workers in sorted({min(AUTHORS_WORKERS, cores), cores}):
            steps = plain_steps(self.images[:11_163], self.runtime.device, workers, self.batch_size)
            plain = self.seconds(steps.__next__, 5, 200)
            show(f"Paper step, plain baseline, {workers} workers a loader", f"{plain * 1000:,.2f} ms")
            target = ("at least 20" if gpu else "above 1") if workers <= AUTHORS_WORKERS else ""
            show("  ratio", f"{plain / tuned:.2f}×", target, plain / tuned > (20 if gpu else 1))

    def _floor(self, run: Run, tuned: float) -> None:
        with FlopCounterMode(display=False) as counter:
            run.learner.method.loss(run.learner.model, run.feed.batch(0)).loss.backward()
        matrix = torch.rand(*(256 if self.quick else 3072,) * 2)
        rate = 2 * len(matrix) ** 3 / self.seconds(lambda: matrix @ matrix, 5, 5)
        floor = counter.get_total_flops() / rate
        show(
            f"  floor: {counter.get_total_flops() / 1e9:.0f} GFLOP at {rate / 1e9:.0f} GFLOP/s",
            f"{floor * 1000:,.2f} ms",
        )
        show("  step over floor", f"{tuned / floor:.2f}×", "at most 1.2", tuned <= 1.2 * floor)

    def _between_epochs(self, run: Run, tuned: float) -> None:
        """On a CPU, from a sample of the images."""
        pool = run.setup.data.pool_positions
        sample = pool if self.on_gpu else pool[: 8 * self.batch_size]
        per_image = self.seconds(lambda: run.pool.probabilities(averaged=False, augmented=True, positions=sample), 1, 5)
        predicting = per_image / len(sample) * (len(pool) + TEST_IMAGES) / (512 * tuned)
        checkpoint, path = Checkpoint(0, {}, run.learner.state()), self.workspace.data / "checkpoint"
        saving = self.seconds(lambda: write_atomically(path, checkpoint.encode("")), 3, 3) / CHECKPOINT_SECONDS
        share = (predicting + saving) / (1 + predicting + saving)
        show("  evaluation, refresh and checkpoints, of a run", f"{share:.1%}", "under 10%", share < 0.1)

    def methods(self) -> None:
        """Each method's seconds per image over FixMatch's. A CPU takes an eighth of the batch, to save time."""
        names = ["fixmatch", *(name for name, entry in METHODS.items() if entry.kind == "image" and name != "fixmatch")]
        reference = None
        for name in ["fixmatch", "darp"] if self.quick else names:
            method_settings = runner.plan({**SPLIT, "method": name}, self.workspace).settings
            run = Run(self, name, batch_size=max(2, method_settings["batch_size"] // (1 if self.on_gpu else 8)))
            seconds, method = self.seconds(run.step, 4, 256), run.learner.method
            if name != "adsh" and method.refresh_every:  # Adsh's refresh is counted with the evaluations.
                late = method.settings.steps - 1
                seconds += self.seconds(lambda: method.refresh(late, run.pool), 2, 20) / method.refresh_every  # noqa: B023
            per_image = seconds / run.image_count()
            reference = reference or per_image
            ratio = per_image / reference
            show(
                f"{name}: {seconds * 1000:,.2f} ms a step; per image, over FixMatch",
                f"{ratio:.2f}×",
                "at most 1.3",
                ratio <= 1.3,
            )

    def start(self) -> None:
        """From typing the command to its first step. The first start fills the compiler's cache, the second uses it."""
        flags = [part for key, value in SPLIT.items() for part in (f"--{key}", str(value))]
        folders = ["--results", str(self.workspace.results), "--data", str(self.workspace.data)]
        command = [sys.executable, "-m", "adsh_cli", "train", "--method", "adsh", "--steps", "1000", *flags, *folders]
        environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": str(self.workspace.data / "compiler")}
        for seed, name in enumerate(("First run, until its first step", "Second run")):
            start = time.perf_counter()
            arguments = [*command, "--device", str(self.runtime.device), "--seed", str(seed)]
            with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, env=environment) as process:
                line = next(line for line in process.stderr or () if line.startswith("Starting") or "eagerly" in line)
                seconds = time.perf_counter() - start
                process.kill()
            if "eagerly" in line:
                sys.exit(line)
            show(name, f"{seconds:.1f} s", "within 15 s" * seed, seconds <= 15)

    def streams(self) -> None:
        """Whether several runs on one GPU, each on its own stream, would finish more steps than one."""
        if not self.on_gpu:
            show("Runs sharing a GPU on separate streams", "not measured")
            return
        runs = [(Run(self, "adsh", seed=seed), torch.cuda.Stream()) for seed in range(4)]

        def step_each(count: int) -> None:
            for run, stream in runs[:count]:
                with torch.cuda.stream(stream):
                    run.step()

        for count in (1, 2, 4):
            seconds = self.seconds(lambda: step_each(count), 1, 512)  # noqa: B023
            show(f"{count} on one GPU, on separate streams", f"{count / seconds:,.0f} steps/s")


def main() -> None:
    parts = ("augmentation", "step", "methods", "start", "streams")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--quick", action="store_true", help="a rehearsal, whose figures mean nothing")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.device, options.quick)
        print(f"{bench.runtime.describe()}, torch {torch.__version__}, {bench.runtime.dtype}")
        for part in options.only:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
