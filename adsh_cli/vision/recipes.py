"""Recipes, and how a request becomes settings: the recipe, then the method, then the data, then the user."""

from typing import Any

from adsh_cli.data.store import Prepared
from adsh_cli.errors import unknown_name
from adsh_cli.settings import Request
from adsh_cli.vision.methods.base import Method, Problem
from adsh_cli.vision.networks import is_timm
from adsh_cli.vision.networks.timm_models import input_facts
from adsh_cli.vision.settings import ImageSettings, shorten

_OURS = {"schedule": "linear", "shrink": 0, "padding": "reflect", "passes": "weak-apart"}

RECIPES: dict[str, dict[str, Any]] = {
    "paper": {},
    "sgd": {
        "epoch_steps": 1024,
        "evaluations": 256,
        "optimizer": "sgd",
        "lr": 0.03,
        "schedule": "cosine",
        "weight_decay": 5e-4,
        "shrink": 0,
        "ema_statistics": False,
        "bn_momentum": 0.001,
        "passes": "joint",
        "augmentation": "usb",
        "padding": "reflect",
    },
    "fast": {
        **_OURS,
        "steps": 20_000,
        "epoch_steps": 500,
        "evaluations": 40,
        "unlabeled_ratio": 6,
        "optimizer": "muon",
        "lr": 0.004,
        "warmup": 0.02,
        "weight_decay": 0.1,
        "ema_decay": 0.995,
        "augmentation": "usb",
        "labeled_view": "both",
    },
    "small": {
        **_OURS,
        "steps": 2400,
        "epoch_steps": 200,
        "evaluations": 10,
        "network": "convnet-32",
        "unlabeled_ratio": 1,
        "optimizer": "muon",
        "lr": 0.03,
        "warmup": 0.02,
        "weight_decay": 0.1,
        "ema_decay": 0.98,
        "augmentation": "mild",
        "labeled_view": "strong",
    },
    "finetune": {
        **_OURS,
        "steps": 600,
        "epoch_steps": 100,
        "evaluations": 6,
        "network": "timm/resnet18.a1_in1k",
        "batch_size": 32,
        "unlabeled_ratio": 1,
        "lr": 0.0005,
        "head_lr_factor": 100,
        "warmup": 0.05,
        "weight_decay": 0.05,
        "ema_decay": 0.95,
        "augmentation": "mild",
    },
}

TINY_SIDE = 12
SMALL_FOR_TINY_IMAGES = {"steps": 400, "epoch_steps": 40, "network": "convnet-16", "lr": 0.02, "ema_decay": 0.95}
IMAGES_TUNED_ON = 11_163
FEWEST_OWN_STEPS = 300


def is_own_data(data: Prepared) -> bool:
    return "tail_order" not in data.facts


def resolve(given: Request, method: type[Method], data: Prepared, problem: Problem) -> ImageSettings:
    """`given` names its recipe, and wins over everything."""
    name, side = given["recipe"], data.array("train_images").shape[1]
    if name not in RECIPES:
        raise unknown_name("recipe", name, RECIPES)
    values = {**RECIPES[name], **method.recipe_defaults.get(name, {}), **method.defaults_for(problem)}
    if side <= TINY_SIDE:
        values |= {"augmentation": "mild", **(SMALL_FOR_TINY_IMAGES if name == "small" else {})}
    values |= data.defaults
    full = method.Settings.parse(values)
    if is_own_data(data) and name not in ("paper", "sgd"):
        values["steps"] = _steps_for_size(full.steps, problem)
    chosen = method.Settings.parse({**values, **given})
    values |= _scaled(full, chosen)
    values["split_seed"] = chosen.seed
    if chosen.needs_pool_prior:
        values["pool_prior"] = "labeled" if chosen.pool_matches_labeled else "estimate"
    if is_timm(chosen.network):
        facts = input_facts(chosen.network, side)
        values |= {"network_size": facts["network_size"], "pretrained": facts["published"] and not chosen.weights}
    return method.Settings.parse({**values, **given})


def _steps_for_size(recipe_steps: int, problem: Problem) -> int:
    images = sum(problem.labeled_counts) + problem.pool_size - problem.labeled_in_pool
    return max(FEWEST_OWN_STEPS, int(round(recipe_steps * min(2, (images / IMAGES_TUNED_ON) ** 0.5), -2)))


def _scaled(full: ImageSettings, chosen: ImageSettings) -> dict[str, Any]:
    """The recipe's intervals and horizons, for the chosen length."""

    def horizon(full_horizon: float) -> int:
        # Within a tenth of the run, so that nothing of the initial weights is left in an average.
        return max(1, min(shorten(full_horizon, chosen.steps, full.steps), chosen.steps // chosen.stages // 10))

    return {
        "epoch_steps": shorten(full.epoch_steps, chosen.steps, full.steps),
        "evaluations": shorten(full.evaluations, chosen.steps, full.steps),
        "ema_decay": round(1 - 1 / horizon(1 / (1 - full.ema_decay)), 6),
        "bn_momentum": round(1 / max(10, horizon(1 / full.bn_momentum)), 6),
    }
