import csv
import io
import os

import pytest

from tests.reports.synthetic import Records


@pytest.fixture
def records(workspace, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    return Records(workspace)


@pytest.fixture
def report(adsh):
    """What a successful `adsh report` prints."""

    def run(*arguments):
        outcome = adsh("report", *arguments)
        assert outcome.status == 0, outcome.err
        return outcome.out

    return run


@pytest.fixture
def cells(report):
    """The rows of the CSV report."""
    return lambda *arguments: list(csv.DictReader(io.StringIO(report(*arguments, "--format", "csv"))))
