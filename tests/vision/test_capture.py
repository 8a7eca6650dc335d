"""The tuned step without a GPU: a trace stands in for the CUDA graph."""

import shutil

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx

from adsh_cli import runner
from adsh_cli.vision import capture, runtime
from adsh_cli.vision.model import eager_forward
from adsh_cli.vision.runtime import Runtime
from tests.vision.support import assert_identical, make_setup, plan, tensors, train

ACCELERATED = Runtime(torch.device("cpu"), accelerate=True)
pytestmark = pytest.mark.usefixtures("colours")


def trace(work):
    return torch.no_grad()(make_fx(work)())


def fails_to_compile():
    def forward(*_):
        raise RuntimeError("Failed to find C compiler.\nPlease specify one.")

    return forward


@pytest.fixture
def accelerated_run(workspace, monkeypatch):
    def run(capture_graph, compile_forward=lambda: eager_forward, **changes):
        with monkeypatch.context() as patch:
            patch.setattr(capture, "capture_cuda_graph", capture_graph)
            patch.setattr(capture, "compiled_forward", compile_forward)
            patch.setattr(runtime, "choose_runtime", lambda *_: ACCELERATED)
            folder = runner.execute(plan(workspace, **changes), workspace)
        outcome = folder.state().provenance["step_mode"], tensors(folder)
        shutil.rmtree(folder.path)
        return *outcome, tensors(train(workspace, **changes))

    return run


def test_a_captured_run_equals_an_eager_one(accelerated_run, caplog):
    mode, captured, eager = accelerated_run(trace)
    assert (mode, caplog.text.count("eagerly")) == ("captured", 0)
    torch.testing.assert_close(captured, eager)


@pytest.mark.parametrize(
    ("capture_graph", "compile_forward", "reason"),
    [
        (trace, fails_to_compile, "RuntimeError: Failed to find C compiler."),
        (lambda work: lambda: None, lambda: eager_forward, "its loss differs from an eager step's"),
        (lambda work: lambda: (work(), work()), lambda: eager_forward, "its loss differs from an eager step's"),
    ],
    ids=["no compiler", "step lost", "step doubled"],
)
def test_an_unusable_step_falls_back_once_and_is_recorded(
    accelerated_run, caplog, capture_graph, compile_forward, reason
):
    mode, fallen_back, eager = accelerated_run(capture_graph, compile_forward)
    assert (mode, caplog.text.count("Training eagerly")) == (f"eager ({reason})", 1)
    assert_identical(fallen_back, eager)


def test_a_step_with_the_right_loss_and_a_wrong_strong_gradient_is_caught(accelerated_run):
    apart = {"passes": "separate", "unlabeled_ratio": 2, "unlabeled_weight": 5}

    def reversed_gradients(network, images, dtype):
        logits = network(images, dtype)
        is_strong_view = len(images) == 16
        return 2 * logits.detach() - logits if is_strong_view else logits

    assert (
        accelerated_run(lambda work: work, lambda: reversed_gradients, **apart)[0]
        == "eager (its weights differ from an eager step's)"
    )


@pytest.mark.parametrize(
    ("method", "backend"),
    [("adsh", "inductor"), ("mean-teacher", "aot_eager"), ("ldam", "aot_eager")],
)
def test_the_network_compiles_whole_and_agrees_with_eager(workspace, monkeypatch, method, backend):
    if backend == "inductor" and not shutil.which("c++"):
        pytest.skip("compiling for the CPU needs a C++ compiler")
    torch.compiler.reset()
    monkeypatch.setattr(capture, "capture_cuda_graph", lambda work: work)
    compiled = torch.compile(eager_forward, fullgraph=True, dynamic=False, backend=backend)
    monkeypatch.setattr(capture, "compiled_forward", lambda: compiled)
    (tuned, feed), (eager, _) = (make_setup(workspace, method, ACCELERATED, optimizer="sgd") for _ in range(2))
    stepper = capture.make_stepper(tuned.learner, feed.batch(0), feed.batch(1))
    assert stepper.mode == "captured"
    for batch in map(feed.batch, range(3)):
        stepper.step(batch)
        eager.learner.step(batch)
    torch.testing.assert_close(tuned.learner.state(), eager.learner.state(), atol=1e-4, rtol=1e-3)
