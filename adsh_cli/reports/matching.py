"""Which stored runs fill an experiment's table."""

import difflib
import shlex
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, NamedTuple

from adsh_cli.experiments import Experiment, load_experiment, shipped_experiments
from adsh_cli.experiments.vocabulary import differing_keys, same_value
from adsh_cli.records.description import SEED_SETTINGS, RunDescription
from adsh_cli.records.queries import StoredRun
from adsh_cli.reports.model import Layout, Position

TRIAL_KEYS = ("recipe", "steps")


class Match(NamedTuple):
    position: Position
    request: dict[str, Any]
    run: StoredRun

    @property
    def origin(self) -> RunDescription:
        return self.run.description.origin


def fits(run: RunDescription, request: Mapping[str, Any], crt: Mapping[str, Any] | None, free: tuple = ()) -> bool:
    """Whether the run has all that is stated and overrides nothing else. Keys in `free` may have any value."""
    if crt is not None:
        return run.parent is not None and fits(run.parent, request, None, free) and _agrees(run, crt, free)
    return run.parent is None and _agrees(run, request, free)


def _agrees(run: RunDescription, stated: Mapping[str, Any], free: tuple) -> bool:
    stated = {key.lower(): value for key, value in stated.items()}  # Training accepts the SVM's C as well as c.
    if any(key not in stated and key not in free for key in run.overrides):
        return False
    actual = {**run.settings, "dataset": run.dataset, "method": run.method}
    return all(key in free or (key in actual and same_value(value, actual[key])) for key, value in stated.items())


def experiment_layout(experiment: Experiment, runs: list[StoredRun]) -> Layout:
    experiment, notes = _with_runs(experiment, runs)
    matches = _newest(list(_matches(experiment, runs)), notes)
    requests = {(row.label, column.name): experiment.request(row, column) for row, column in experiment.cells()}
    placed: dict[Position, list[StoredRun]] = defaultdict(list)
    for match in matches:
        placed[match.position].append(match.run)
    if len(matches) < len(requests) * len(experiment.seeds):
        command = " ".join(("adsh sweep", shlex.quote(_argument(experiment)), *experiment.trial_flags))
        amount = "No run of this table has been started" if not matches else "Some runs have not been started"
        notes.append(f"{amount}. To train what is missing: {command}")
    notes += _unknown_settings(requests, runs)
    unshared = {"method", *SEED_SETTINGS, *differing_keys(list(requests.values()))}
    shared = {key: value for key, value in next(iter(requests.values())).items() if key not in unshared}
    recipes = {match.origin.settings.get("recipe") for match in matches}
    if "recipe" not in unshared and len(recipes) == 1 and None not in recipes:
        shared["recipe"] = recipes.pop()
    rows, columns = list(experiment.rows), list(experiment.columns)
    return Layout(experiment.title, shared, rows, columns, dict(placed), requests, experiment.trial_flags, notes)


def _argument(experiment: Experiment) -> str:
    is_shipped = (
        experiment.name in shipped_experiments() and load_experiment(experiment.name).source == experiment.source
    )
    return experiment.name if is_shipped else str(experiment.source)


def _matches(experiment: Experiment, runs: list[StoredRun], free: tuple = ()) -> Iterator[Match]:
    cells: dict[tuple[str, str], dict[str, list[StoredRun]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        origin = run.description.origin
        if origin.seed in experiment.seeds:
            cells[origin.dataset, origin.method][run.description.cell].append(run)
    for row, column in experiment.cells():
        request = experiment.request(row, column)
        for siblings in cells[request["dataset"], request["method"]].values():
            if not fits(siblings[0].description, request, row.crt, (*free, *SEED_SETTINGS)):
                continue
            for run in siblings:
                if _has_planned_seeds(run.description, request, row.crt or {}):
                    yield Match((row.label, column.name), request, run)


def _has_planned_seeds(run: RunDescription, request: Mapping[str, Any], crt: Mapping[str, Any]) -> bool:
    origin = run.origin
    return same_value(origin.split_seed, request.get("split_seed", origin.seed)) and same_value(
        run.seed, crt.get("seed", origin.seed)
    )


def _with_runs(experiment: Experiment, runs: list[StoredRun]) -> tuple[Experiment, list[str]]:
    """The experiment itself or, if none of its runs has finished, the trial of it that has most finished runs."""
    if _finished(experiment, runs):
        return experiment, []
    free = tuple(key for key in TRIAL_KEYS if key not in experiment.trial_settings)
    candidates: dict[tuple[Any, Any], None] = {}
    for match in _matches(experiment, runs, free):
        origin = match.origin
        # A run at its recipe's own length is a trial of the recipe alone.
        steps = origin.settings.get("steps") if "steps" in (*origin.overrides, *match.request) else None
        candidates[origin.settings.get("recipe") if "recipe" in match.request else None, steps] = None
    trials = [experiment.shrunk(recipe=recipe, steps=steps) for recipe, steps in candidates]
    ranked = [(len(done), max(done), trial) for trial in trials if (done := _finished(trial, runs))]
    if not ranked:
        return experiment, []
    chosen, *others = (trial for _, _, trial in sorted(ranked, key=lambda each: each[:2], reverse=True))
    notes = ["No run with the settings asked for has finished, so this table shows a trial that is on record."]
    if others:
        notes.append(f"Other trials on record: {'; '.join(' '.join(trial.trial_flags) for trial in others)}.")
    return chosen, notes


def _finished(experiment: Experiment, runs: list[StoredRun]) -> list[str]:
    """When each of the experiment's finished runs started."""
    return [match.run.state.started_at for match in _matches(experiment, runs) if match.run.state.status == "finished"]


def _newest(matches: list[Match], notes: list[str]) -> list[Match]:
    """Keep one version of each data set, one recipe where the file names none, and one cell hash at each position."""
    versions: dict[str, Callable[[Match], tuple[Hashable, Hashable]]] = {
        "other data under the same name": lambda match: (match.origin.dataset, match.origin.fingerprint),
        "another recipe": lambda match: (
            (match.origin.kind, match.request.get("recipe")),
            match.origin.settings.get("recipe"),
        ),
        # By request, so that a cRT row never rests on older runs than its parent's row shows.
        "another revision of their method, or other defaults": lambda match: (
            repr(sorted(match.request.items())),
            match.origin.cell,
        ),
        "another revision of cRT, or other defaults": lambda match: (match.position, match.run.description.cell),
    }
    for reason, version_of in versions.items():
        newest = dict(map(version_of, sorted(matches, key=_age_order)))
        kept = [match for match in matches if version_of(match) in newest.items()]
        if older := {match.run.description.id for match in matches} - {match.run.description.id for match in kept}:
            count = "1 older run is" if len(older) == 1 else f"{len(older)} older runs are"
            notes.append(f"Only the newest runs are shown: {count} left out for having {reason}.")
        matches = kept
    return matches


def _age_order(match: Match) -> tuple[str, int, int]:
    return match.run.state.started_at, match.origin.revision, match.run.description.revision


def _unknown_settings(requests: Mapping[Position, Mapping[str, Any]], runs: list[StoredRun]) -> list[str]:
    """Only training knows every setting, but a key that no stored run of the method has is likely misspelt."""
    known: dict[str, set[str]] = defaultdict(set)
    for run in runs:
        known[run.description.method].update(run.description.settings, ("dataset", "method"))
    unknown = {
        key: request["method"]
        for request in requests.values()
        for key in request
        if request["method"] in known and key.lower() not in known[request["method"]]
    }
    notes = []
    for key, method in unknown.items():
        hints = [f" Did you mean '{name}'?" for name in difflib.get_close_matches(key, known[method], n=1, cutoff=0.5)]
        notes.append(f"No stored run of {method} has the setting '{key}'.{''.join(hints)}")
    return notes
