"""The tuned step: a compiled network inside one CUDA graph, checked against an eager step before it is trusted."""

import logging
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from adsh_cli.vision.batch import Batch
from adsh_cli.vision.inference import tuned_logits_of
from adsh_cli.vision.learner import Learner
from adsh_cli.vision.model import compiled_forward, eager_forward

logger = logging.getLogger(__name__)

Step = Callable[[Batch], None]
WARM_UP_STEPS = 3
LOSS_SCALE_THAT_CANNOT_OVERFLOW = 128
LOSS_TOLERANCE = 0.05
# Half precision flips the sign of small gradients, and Adam's first step is all sign. A step that is lost, doubled
# or taken on the wrong images is off by 1 or more.
CHANGE_TOLERANCE = 0.85


class Stepper(NamedTuple):
    step: Step
    mode: str
    """`captured`, `eager`, or `eager (REASON)` after a fallback."""


def capture_cuda_graph(work: Callable[[], None]) -> Callable[[], None]:
    """The only code of the tuned step that needs a GPU."""
    # A stream of its own, for warm-up and capture alike: cuBLAS keeps a workspace per stream, which the graph holds.
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(WARM_UP_STEPS):
            work()
        with torch.cuda.graph(graph, stream=side):
            work()
    torch.cuda.current_stream().wait_stream(side)
    return graph.replay


def make_stepper(learner: Learner, first: Batch, second: Batch) -> Stepper:
    """Leaves the learner as it was. Call it before a checkpoint is loaded.

    Later in a run, rounding can tip a confidence over its threshold, and two sound steps would then disagree.
    """
    if not learner.runtime.accelerate:
        return Stepper(learner.step, "eager")
    original = learner.snapshot()
    # At the initial weights no guess is confident, which would leave the strong view's gradient unchecked.
    if (thresholds := learner.method.class_thresholds()) is not None:
        thresholds.fill_(1e-6)
    learner.state()["optimizer.loss_scale"].fill_(LOSS_SCALE_THAT_CANNOT_OVERFLOW)
    initial = learner.snapshot()
    learner.step(second)
    expected = learner.snapshot()
    try:
        learner.model.forward = compiled_forward()
        # Evaluation's variant is compiled now too, while a failure can still be met with a fallback.
        tuned_logits_of(learner, learner.model.average, [first.labeled[0].float()])
        step = _capture(learner, first)
        learner.restore(initial)
        step(second)
        problem = _disagreement(learner, initial, expected)
    except torch.OutOfMemoryError:
        raise
    except Exception as error:
        problem = f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
    learner.model.network.zero_grad()
    learner.restore(original)
    if problem is None:
        return Stepper(step, "captured")
    logger.warning("Training eagerly, which is slower: the compiled step is not usable here (%s).", problem)
    learner.model.forward = eager_forward
    return Stepper(learner.step, f"eager ({problem})")


def _capture(learner: Learner, example: Batch) -> Step:
    fixed = example.map(torch.clone)
    buffers = fixed.tensors()
    replay = capture_cuda_graph(lambda: learner.step(fixed))

    def step(batch: Batch) -> None:
        for buffer, tensor in zip(buffers, batch.tensors(), strict=True):
            buffer.copy_(tensor)
        replay()

    return step


def _disagreement(learner: Learner, initial: dict[str, Tensor], expected: dict[str, Tensor]) -> str | None:
    actual = learner.state()
    if not torch.isclose(actual["tally.loss_sum"], expected["tally.loss_sum"], rtol=LOSS_TOLERANCE, atol=1e-3):
        return "its loss differs from an eager step's"
    groups = {
        "weights": [f"network.{name}" for name, _ in learner.model.network.named_parameters()],
        "moving averages": [name for name in actual if name.startswith("average.") and "num_batches" not in name],
    }
    for group, names in groups.items():
        before, wanted, got = (
            torch.cat([state[name].flatten() for name in names]) for state in (initial, expected, actual)
        )
        if not (got - wanted).norm() <= CHANGE_TOLERANCE * (wanted - before).norm():
            return f"its {group} differ from an eager step's"
    return None
