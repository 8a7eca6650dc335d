import errno
import json
import os
import subprocess
import sys

import numpy as np
import pytest

from adsh_cli.data.store import drafting, open_fingerprint, open_named, prepared_names, scratch_folder
from adsh_cli.errors import BadInput
from tests.data.samples import noise, stored_files, write_cifar10_binary


def commit(data_dir, name="set", seed=0, files=("a.png",), defaults=None):
    with drafting(data_dir) as draft:
        draft.write("train_images", noise(seed, (4, 8, 8, 1)))
        draft.write_item_names("train", files)
        return draft.commit(name, "image", ["a", "b"], {}, defaults)


def test_streamed_arrays_are_ordinary_npy_files_with_the_same_fingerprint(workspace):
    images = noise(0, (4, 8, 8, 1))
    with drafting(workspace.data) as draft:
        draft.write_chunks("train_images", images.shape, np.uint8, [images[:1], images[1:]])
        data = draft.commit("streamed", "image", ["a", "b"], {})
    assert np.array_equal(np.load(data.folder / "train_images.npy"), images)
    assert isinstance(data.array("train_images"), np.memmap)
    assert data.fingerprint == commit(workspace.data).fingerprint


def test_preparing_a_name_again_keeps_the_older_content(workspace):
    old, new = commit(workspace.data, seed=0), commit(workspace.data, seed=1)
    assert open_named(workspace.data, "set").fingerprint == new.fingerprint != old.fingerprint
    reopened = open_fingerprint(workspace.data, old.fingerprint, "set")
    assert np.array_equal(reopened.array("train_images"), noise(0, (4, 8, 8, 1)))


def test_names_that_share_content_keep_their_own_file_names_and_defaults(workspace):
    commit(workspace.data, "one", files=["猫.png", 'a"b.png'], defaults={"flip": False})
    commit(workspace.data, "two", files=[])
    one, two = (open_named(workspace.data, name) for name in ("one", "two"))
    assert one.fingerprint == two.fingerprint
    assert (one.item_names("train"), one.defaults) == (["猫.png", 'a"b.png'], {"flip": False})
    assert (two.item_names("train"), two.defaults, two.item_names("test")) == ([], {}, None)


@pytest.mark.parametrize("name", ["../../outside", "/absolute", "=a_&%|<>'\"", "CON", "x" * 1000])
def test_no_name_acts_as_a_path(name, workspace, tmp_path):
    commit(workspace.data, name)
    assert prepared_names(workspace.data) == [name]
    assert stored_files(tmp_path) == stored_files(workspace.data)


def test_a_killed_import_is_invisible_and_cleared_by_the_next(workspace):
    program = (
        "import os, pathlib, sys, numpy; from adsh_cli.data.store import drafting\n"
        "with drafting(pathlib.Path(sys.argv[1])) as draft: draft.write('train_images', numpy.ones(3)); os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", program, workspace.data], check=False)
    assert (prepared_names(workspace.data), len(stored_files(workspace.data / "scratch"))) == ([], 1)
    with scratch_folder(workspace.data) as in_use:
        (in_use / "kept").touch()
        commit(workspace.data)
        assert stored_files(workspace.data / "scratch") == [in_use / "kept"]


@pytest.mark.parametrize("files_that_fit", range(6))
def test_a_full_disk_keeps_what_was_prepared(files_that_fit, workspace, adsh, tmp_path, monkeypatch):
    before = commit(workspace.data, "cifar10")
    room = iter(range(files_that_fit))

    def fsync(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    outcome = adsh("prepare-data", "cifar10", "--from", write_cifar10_binary(tmp_path / "copy"))
    assert (outcome.status, f"No space left on device ({workspace.data}" in outcome.err) == (1, True)
    assert open_named(workspace.data, "cifar10") == before
    assert stored_files(workspace.data / "scratch") == []


def test_damage_is_named_and_preparing_again_repairs_it(workspace):
    data = commit(workspace.data)
    file = data.folder / "train_images.npy"
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(BadInput, match=r"damaged: .*train_images\.npy"):
        data.array("train_images")
    assert commit(workspace.data).array("train_images").shape == (4, 8, 8, 1)


def test_a_newer_format_says_to_upgrade(workspace):
    (commit(workspace.data).folder / "dataset.json").write_text(json.dumps({"format_version": 2}), encoding="utf-8")
    with pytest.raises(BadInput, match="Upgrade adsh"):
        open_named(workspace.data, "set")
