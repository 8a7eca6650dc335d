import numpy as np
import pytest

from adsh_cli.data.tables import describe_table
from adsh_cli.errors import BadInput


def test_labels_and_tasks_stay_as_typed(parts, prepare):
    names = ["01", "1", "1.0", "NA", "true", "None"]
    data = prepare(parts.assign(label=names * 20, site=np.repeat(["007", "null"], 60)), task="site")
    assert describe_table(data).class_counts == dict.fromkeys(names, 20)
    assert data.facts["tasks"] == ["007", "null"]


def test_column_names_forgive_case_and_spaces_unless_that_is_ambiguous(parts, prepare):
    assert prepare(parts.rename(columns={"label": "Is Faulty"}), label="is_faulty").facts["label"] == "Is Faulty"
    twins = parts.assign(Label=parts.colour)
    assert prepare(twins, label="Label").classes == ["blue", "green", "red"]
    with pytest.raises(BadInput, match="fits several columns"):
        prepare(twins, label="LABEL")


def test_ids_and_row_numbers_are_no_features(parts, prepare):
    frame = parts.assign(
        serial=[f"P{row}" for row in parts.index], PartId=parts.index, humid=2 * parts.index, note=None
    )
    data = prepare(frame.to_csv())
    assert data.facts["numeric"] == ["width", "weight", "humid"]
    assert set(data.facts["left_out"]) == {"(unnamed)", "serial", "PartId", "note"}
    assert "Left out, as holding ids or free text: 'serial', 'PartId'" in describe_table(data).lines


def test_a_stray_word_is_an_error_and_a_column_of_words_is_categorical(parts, prepare):
    frame = parts.assign(size=["small", "large", "XL", "42"] * 30, doors=["2", "3", "4", "5more"] * 30)
    with pytest.raises(BadInput, match=r"row 5: the numeric column 'doors' has '5more'.*--categorical"):
        prepare(frame)
    assert list(prepare(frame, categorical=["doors"], ignore=["site,colour"]).facts["categories"]) == ["size", "doors"]


def test_missing_cells_are_counted(parts, prepare):
    parts = parts.astype(str)
    parts.loc[:3, "width"] = ["", "NA", "?", "NaN"]
    parts.loc[:1, "colour"] = ["", "NA"]
    data = prepare(parts)
    assert describe_table(data).lines[-1].startswith("Missing cells: 5, in 'width', 'colour'")
    assert "NA" in data.facts["categories"]["colour"]


@pytest.mark.parametrize(
    ("change", "roles", "message"),
    [
        ({}, {"label": "lable"}, "Did you mean 'label'"),
        ({}, {"label": None}, "Name the column of labels with --label"),
        ({}, {"ignore": ["depth"]}, "--ignore names no column"),
        ({}, {"task": "label"}, "two roles"),
        ({}, {"ignore": ["site", "width", "weight", "colour"]}, "no column left"),
        ({"label": "same"}, {}, "one class only, 'same'"),
        ({"site": ["a"] * 119 + ["b"]}, {"task": "site"}, r"Task 'b' .*row 121\) has one class only"),
        ({"label": ["a", "b", ""] * 40}, {}, "row 4 has no label.*39 more rows"),
    ],
)
def test_a_table_that_cannot_be_learnt_gets_one_message(change, roles, message, parts, prepare):
    with pytest.raises(BadInput, match=message):
        prepare(parts.assign(**change), **roles)


def test_a_test_file_is_checked_against_the_training_file(parts, prepare, save):
    with pytest.raises(BadInput, match=r"row 2 has a task not seen in training.*'Bonn'"):
        prepare(parts, task="site", test=save(parts.assign(site="Bonn"), "test.csv"))
    with pytest.raises(BadInput, match="groups 'Köln'"):
        prepare(parts, group="site", test=save(parts[:1], "test.csv"))


def test_likely_typing_errors_in_labels_are_pointed_out(parts, prepare, caplog):
    parts.loc[5, "label"] = "Faulty"
    prepare(parts)
    assert "'Faulty', 'faulty', which stay apart" in caplog.text
    assert "row 7" in caplog.text


@pytest.mark.parametrize("numbers", [np.arange(120), np.arange(1, 121), np.arange(1.0, 121)])
def test_a_column_that_counts_the_rows_is_no_feature_under_any_name(numbers, parts, prepare):
    facts = prepare(parts.sort_values("label").assign(**{"Lfd. Nr.": numbers})).facts
    assert (facts["numeric"], facts["item"]) == (["width", "weight"], "Lfd. Nr.")


@pytest.mark.parametrize("pattern", ["{}", "P{}"])
def test_repeated_ids_are_no_features_and_call_for_a_group(pattern, parts, prepare, caplog):
    frame = parts.assign(patient_id=[pattern.format(row // 4) for row in parts.index], ward_id=parts.index % 3)
    assert not prepare(frame, group="patient_id").facts["left_out"]
    assert "--group" not in caplog.text
    assert prepare(frame).facts["left_out"] == {"patient_id": "repeated ids"}
    assert "Ids repeat in 'patient_id'" in caplog.text
    assert "patient_id" in prepare(frame, categorical=["patient_id"]).facts["categories"]


def test_a_test_file_that_repeats_training_rows_is_pointed_out(parts, prepare, save, caplog):
    parts.loc[75, "width"] = np.nan
    prepare(parts[:80], test=save(parts[80:], "test.csv"))
    assert "also in" not in caplog.text
    prepare(parts[:80], test=save(parts[70:], "test.csv"))
    assert "10 of the 50 rows" in caplog.text
