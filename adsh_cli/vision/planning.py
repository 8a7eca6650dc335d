"""From a request to the description of an image run. Every bad input is refused here, before anything is written."""

import hashlib
import logging
from pathlib import Path
from typing import Any

import numpy as np

from adsh_cli.catalog import CRT, load_method
from adsh_cli.data.splits import Split, SplitSettings, make_split
from adsh_cli.data.store import Prepared
from adsh_cli.errors import BadInput
from adsh_cli.records.description import SEED_SETTINGS, RunDescription, identify
from adsh_cli.settings import Request
from adsh_cli.vision.methods.base import Method, Problem
from adsh_cli.vision.methods.crt import Crt, CrtSettings
from adsh_cli.vision.networks import is_timm, own_network_shape
from adsh_cli.vision.networks.timm_models import input_facts
from adsh_cli.vision.recipes import is_own_data, resolve
from adsh_cli.vision.runtime import choose_runtime
from adsh_cli.vision.settings import ImageSettings, shorten

logger = logging.getLogger(__name__)


def plan(request: Request, data: Prepared, device: str) -> RunDescription:
    method: type[Method] = load_method(request["method"])
    given = {key: value for key, value in request.items() if key not in ("dataset", "method")}
    given["recipe"] = given.get("recipe") or _default_recipe(given, data, device)
    weights_file = Path(given["weights"]).expanduser() if "weights" in given else None
    if weights_file:
        given["weights"] = _digest(weights_file)
    split_settings = SplitSettings.parse({key: given[key] for key in given if key in SplitSettings.model_fields})
    # The counts do not depend on the split's seed, which is not resolved yet.
    split = make_split(data, split_settings)
    problem = _problem(split, split_settings, len(data.classes))
    settings = resolve(given, method, data, problem)
    _check(request["method"], method(settings, problem), split)
    if (settings.pretrained or settings.weights) and settings.recipe != "finetune" and "lr" not in given:
        logger.warning(
            "The %s recipe's learning rate may undo the pretraining; --recipe finetune keeps it.", settings.recipe
        )
    run_id, cell = identify(data.name, data.fingerprint, request["method"], method.revision, settings)
    hidden = split.unlabeled.labels
    return RunDescription(
        id=run_id,
        cell=cell,
        kind="image",
        dataset=data.name,
        fingerprint=data.fingerprint,
        method=request["method"],
        revision=method.revision,
        seed=settings.seed,
        split_seed=settings.split_seed,
        steps=settings.steps,
        settings=settings.model_dump(mode="json"),
        overrides=_overrides(given, settings, method, data, problem),
        classes=data.classes,
        labeled_counts=list(problem.labeled_counts),
        unlabeled_counts=None if hidden is None else np.bincount(hidden, minlength=len(data.classes)).tolist(),
        headline="balanced_accuracy" if is_own_data(data) or settings.validation else "accuracy",
        given_prior=settings.pool_prior == "given",
        inputs=_inputs(data, settings, problem, weights_file),
    )


def plan_crt(parent: RunDescription, given: Request) -> RunDescription:
    full = CrtSettings.parse({})
    usual = {"seed": parent.seed, "steps": shorten(full.steps, parent.origin.steps)}
    usual["evaluations"] = shorten(full.evaluations, CrtSettings.parse({**usual, **given}).steps, full.steps)
    settings = CrtSettings.parse({**usual, **given})
    run_id, cell = identify(parent.dataset, parent.fingerprint, CRT, Crt.revision, settings, parent)
    changed = settings.changed_from(CrtSettings.parse(usual))
    own = {"id": run_id, "cell": cell, "method": CRT, "revision": Crt.revision, "parent": parent}
    return parent.model_copy(
        update={
            **own,
            "seed": settings.seed,
            "steps": settings.steps,
            "settings": {**settings.model_dump(mode="json"), "split_seed": parent.split_seed},
            "overrides": {key: value for key, value in changed.items() if key not in SEED_SETTINGS},
        }
    )


def _default_recipe(given: Request, data: Prepared, device: str) -> str:
    if is_timm(network := str(given.get("network", ""))):
        published = input_facts(network, data.array("train_images").shape[1])["published"]
        if "weights" in given or ImageSettings.parse({"pretrained": given.get("pretrained", published)}).pretrained:
            return "finetune"
    if not is_own_data(data):
        return "paper"
    return "fast" if choose_runtime(device).device.type == "cuda" else "small"


def _digest(weights_file: Path) -> str:
    if not weights_file.is_file():
        raise BadInput(f"The weights file {weights_file} does not exist.")
    with weights_file.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}"


def _problem(split: Split, settings: SplitSettings, classes: int) -> Problem:
    assert split.labeled.labels is not None
    labeled_in_pool = len(split.labeled.rows) if settings.labeled_in_pool else 0
    counts = np.bincount(split.labeled.labels, minlength=classes).tolist()
    return Problem(counts, labeled_in_pool + len(split.unlabeled.rows), labeled_in_pool)


def _check(name: str, method: Method, split: Split) -> None:
    settings = method.settings
    if method.unlabeled_views and not len(split.unlabeled.rows):
        raise BadInput(
            f"'{name}' is semi-supervised, and there are no unlabelled images. "
            "Hide some labels with --n1 and --m1, add an unlabeled folder to the data, or use --method supervised."
        )
    if settings.needs_pool_prior and settings.pool_prior == "unused":
        raise BadInput(f"'{name}' needs the pool's prior: set pool_prior to labeled, estimate or given.")
    if not settings.needs_pool_prior and settings.pool_prior != "unused":
        raise BadInput(f"With these settings '{name}' does not use the pool's prior, so pool_prior cannot be set.")
    if settings.pool_prior == "given" and split.unlabeled.labels is None:
        raise BadInput("pool_prior=given needs the pool's true labels, which this data lacks. Use estimate.")
    if settings.n1 is None and settings.split_seed != settings.seed:
        raise BadInput("Without --n1 the data set is used as it is, so --split-seed would change nothing.")
    if not is_timm(settings.network):
        own_network_shape(settings.network)
        if settings.pretrained or settings.weights or settings.network_size:
            raise BadInput("pretrained, weights and network_size need a timm model: --network timm/resnet18.a1_in1k.")


def _overrides(
    given: Request, settings: ImageSettings, method: type[Method], data: Prepared, problem: Problem
) -> dict[str, Any]:
    """The given settings that make a difference."""

    def matters(key: str) -> bool:
        try:
            return resolve({other: given[other] for other in given if other != key}, method, data, problem) != settings
        except BadInput:
            return True

    values = settings.model_dump(mode="json")
    return {key: values[key] for key in given if key not in ("recipe", *SEED_SETTINGS) and matters(key)}


def _inputs(data: Prepared, settings: ImageSettings, problem: Problem, weights_file: Path | None) -> dict[str, Any]:
    _, size, _, channels = data.array("train_images").shape
    facts = input_facts(settings.network, size) if is_timm(settings.network) else data.facts
    return {
        "size": size,
        "channels": channels,
        "mean": facts["mean"],
        "std": facts["std"],
        "pool_size": problem.pool_size,
        "labeled_in_pool": problem.labeled_in_pool,
        **({"weights_file": str(weights_file.resolve())} if weights_file else {}),
    }
