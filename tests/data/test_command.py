import sys
from pathlib import Path

import pytest

from adsh_cli.data.prepare import open_dataset
from tests.data.samples import write_folders


def test_the_summary_of_own_images_keeps_names_as_text(adsh, tmp_path, workspace):
    hostile, name = "=[red]a_&%$\\frac{'", "../[bold]parts"
    root = write_folders(tmp_path / "photos", {f"train/{hostile}": 6, "train/b": 2, "test/b": 1, "unlabeled": 3})
    outcome = adsh("prepare-data", name, "--from", root, "--no-flip", "--no-color")
    assert outcome.status == 0, outcome.err
    data, lines = open_dataset(name, workspace.data), outcome.out.splitlines()
    assert [hostile, "6", "0"] in [line.split() for line in lines]
    assert {"Imbalance ratio: 3.0", "Unlabelled images: 3"} < set(lines)
    assert f"Prepared '{name}' with fingerprint {data.fingerprint}" in lines
    assert data.defaults == {"flip": False, "color": False}
    sheet = Path(lines[-1].removeprefix("Weak and strong views: "))
    assert (sheet.is_file(), sheet.resolve().is_relative_to(workspace.data.resolve())) == (True, True)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such file names")
def test_unprintable_class_names_are_spelt_out(adsh, tmp_path):
    outcome = adsh("prepare-data", "odd", "--from", write_folders(tmp_path / "odd", {"caf\udce9": 3, "\x1b[2J": 3}))
    assert (outcome.status, "caf\\udce9" in outcome.out, "\x1b" in outcome.out) == (0, True, False)


def test_a_table_gets_its_own_summary(adsh, tmp_path):
    rows = "".join(f"{row / 7},{'rare' if row % 5 == 0 else 'usual'}\n" for row in range(50))
    (tmp_path / "table.csv").write_text(f"size,kind\n{rows}", encoding="utf-8")
    outcome = adsh("prepare-data", "table", "--from", tmp_path / "table.csv", "--label", "kind")
    assert (outcome.status, "Imbalance ratio: 4.0" in outcome.out) == (0, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["digits", "--size", "16"], "--size does not apply to the built-in digits"),
        (["digits", "--seed", "0"], "--seed does not apply"),
        (["own", "--from", "missing"], "missing does not exist"),
        ([" ", "--from", "."], "printable text"),
    ],
)
def test_bad_arguments_exit_with_one_message(arguments, message, adsh):
    outcome = adsh("prepare-data", *arguments)
    assert (outcome.status, message in outcome.err, outcome.err.count("\n"), outcome.out) == (2, True, 1, "")
