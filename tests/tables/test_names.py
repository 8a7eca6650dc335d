"""Names of classes, tasks, columns and rows stay text from the table to every output."""

import csv
import io

import numpy as np
import pytest

CLASSES = ["=1+1", '[red]a_b & "c", 5% | <i>$\\frac{$']
TASKS = ["../../up", "[/b] <script>\\end{x}"]


@pytest.fixture
def trained(parts, save, adsh, workspace):
    """The table, the run's folder, and what preparing and training printed."""
    frame = parts.assign(
        label=np.where(parts.label == "faulty", *CLASSES),
        site=np.where(parts.site == "Köln", *TASKS),
        serial=[f"@row{row}" for row in parts.index],
    )
    path = save(frame.rename(columns={"colour": "[/colour]"}))
    prepared = adsh("prepare-data", "parts", "--from", path, "--label", "label", "--task", "site")
    training = adsh("train", "--dataset", "parts", "--method", "svc")
    assert (prepared.status, training.status) == (0, 0), prepared.err + training.err
    (folder,) = (workspace.results / "runs").iterdir()
    return path, folder, prepared.out + training.out


def test_the_terminal_shows_names_as_typed(trained, adsh):
    _, run, printed = trained
    assert all(name in printed for name in (*CLASSES, "[/colour]"))
    evaluated = adsh("evaluate", run).out
    assert all(name in evaluated for name in (*CLASSES, *TASKS))


def test_predictions_hold_no_formula(trained, adsh):
    path, run, _ = trained
    rows = list(csv.DictReader(io.StringIO(adsh("predict", run, path).out)))
    assert [row["item"] for row in rows] == [f"'@row{row}" for row in range(120)]
    assert {row["label"] for row in rows} == {"'" + CLASSES[0], CLASSES[1]}


def test_the_html_report_draws_names_as_text(trained, adsh):
    """Reports name the classes only in their figures."""
    report = adsh("report", "--format", "html")
    assert report.status == 0, report.err
    assert CLASSES[1] not in report.out


def test_a_message_shows_a_terminal_escape_instead_of_sending_it(trained, parts, adsh, tmp_path):
    parts.rename(columns={"colour": "[/colour]"}).assign(site="\x1b[2J").to_parquet(tmp_path / "new.parquet")
    refused = adsh("predict", trained[1], tmp_path / "new.parquet")
    assert refused.status == 2
    assert "Unknown task '\\x1b[2J'" in refused.err
