"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from adsh_cli.errors import BadInput
from adsh_cli.workspace import Workspace, default_data, default_results, may_write_database

Run = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, a unique prefix of it, or its folder.")]
Results = Annotated[
    Path | None,
    typer.Option("--results", help="Folder of the runs and results.db. Default: $ADSH_RESULTS, or ./results."),
]
Data = Annotated[
    Path | None, typer.Option("--data", help="Folder of prepared data. Default: $ADSH_DATA, or your cache folder.")
]
Device = Annotated[str, typer.Option(help="auto, cpu, mps, cuda or cuda:N.")]
Steps = Annotated[int | None, typer.Option(help="Total training steps. Schedules are scaled to fit.")]
Recipe = Annotated[str | None, typer.Option(help="paper, sgd, fast, small or finetune.")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change any setting. May be repeated.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of tables.")]
NoDatabase = Annotated[
    bool, typer.Option("--no-database", help="Write only the run folder, as inside a scheduler's job.")
]


def workspace(results: Path | None = None, data: Path | None = None, no_database: bool = False) -> Workspace:
    return Workspace(results or default_results(), data or default_data(), may_write_database() and not no_database)


def parse_assignments(assignments: list[str] | None, flag: str = "--set") -> dict[str, str]:
    pairs = {}
    for assignment in assignments or []:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise BadInput(f"{flag} takes KEY=VALUE, and '{assignment}' has no '='.")
        pairs[key.strip().replace("-", "_")] = value.strip()
    return pairs
