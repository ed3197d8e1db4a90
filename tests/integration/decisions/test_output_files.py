"""Outputs are atomic, and replace only files that alphalode wrote."""

import errno
import os
import resource
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import alphalode
from alphalode import BadInput
from alphalode_common.storage.atomic_files import write_atomically

FACTOR = "momentum = $close / Ref($close, 5)"
WRITERS = {
    "data export": lambda path: alphalode.export_data("small", path / "bars.parquet"),
    "export": lambda path: alphalode.export("c", "pandas", path),
    "report": lambda path: alphalode.report("c", path / "report.html"),
    "backup": lambda path: alphalode.backup(path / "all.zip"),
}


def read_tree(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@contextmanager
def limit_file_size(byte_count):
    """Make writes beyond `byte_count` fail, as they do on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture
def output_directory(tmp_path):
    (path := tmp_path / "output").mkdir()
    return path


@pytest.mark.parametrize("command", WRITERS)
def test_failed_write_keeps_the_previous_output(campaign_connection, output_directory, monkeypatch, command):
    WRITERS[command](output_directory)
    expected = read_tree(output_directory)
    open_path = type(output_directory).open

    def open_on_full_disk(path, mode="r", *args, **kwargs):
        file = open_path(path, mode, *args, **kwargs)
        if "w" in mode and path.is_relative_to(output_directory):
            file.close()
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
        return file

    monkeypatch.setattr(type(output_directory), "open", open_on_full_disk)
    with pytest.raises(OSError, match="No space left") as raised:
        WRITERS[command](output_directory)
    assert read_tree(output_directory) == expected
    assert ".alphalode-" not in raised.value.filename


def test_failed_init_leaves_no_partial_file(campaign_connection, output_directory, monkeypatch):
    # The limit applies to the whole process, so it must not reach the embedded curator, which checks the file first.
    monkeypatch.setattr("alphalode.api.diagnostics.write_atomically", limit_file_size(100)(write_atomically))
    with pytest.raises(OSError, match=r"campaign\.toml"):
        alphalode.init(output_directory / "campaign.toml")
    assert read_tree(output_directory) == {}


@pytest.mark.parametrize("name", ["factors.txt", "factors.json"])
def test_export_does_not_overwrite_a_user_file(campaign_connection, output_directory, name):
    (output_directory / name).write_text("[1]")
    with pytest.raises(BadInput, match=f"did not write.*{name}"):
        alphalode.export("c", "qlib", output_directory)
    assert read_tree(output_directory) == {output_directory / name: b"[1]"}


def test_export_replaces_its_own_files_until_they_are_modified(campaign_connection, output_directory):
    trial = alphalode.export("c", "qlib", output_directory)["factors"][0]["trial"]
    for target in ("quantlab", "quantlab", "pandas", "qlib"):
        alphalode.export("c", target, output_directory, [trial])
    expressions = output_directory / "factors.txt"
    assert len(expressions.read_text().splitlines()) == 1
    expressions.write_text("edited = $close\n")
    with pytest.raises(BadInput, match=r"modified since: factors\.txt"):
        alphalode.export("c", "qlib", output_directory)
    assert expressions.read_text() == "edited = $close\n"


def test_export_replaces_an_export_of_0_2_0(campaign_connection, output_directory):
    trial = alphalode.export("c", "qlib", output_directory)["factors"][0]["trial"]
    (output_directory / ".alphalode.json").unlink()
    alphalode.export("c", "qlib", output_directory, [trial])
    assert len((output_directory / "factors.txt").read_text().splitlines()) == 1


def test_factor_values_replace_only_their_own_files(campaign_connection, output_directory):
    alphalode.evaluate(FACTOR, "small", values=output_directory)
    previous = (values := output_directory / "momentum.parquet").read_bytes()
    alphalode.evaluate(FACTOR.replace("5", "9"), "small", values=output_directory)
    assert values.read_bytes() != previous
    values.write_bytes(b"the user's")
    with pytest.raises(BadInput, match=r"momentum\.parquet"):
        alphalode.evaluate(FACTOR, "small", values=output_directory)
    assert values.read_bytes() == b"the user's"


def test_atomic_write_keeps_links_modes_and_pipes(tmp_path):
    (target := tmp_path / "target").touch(0o640)
    (link := tmp_path / "link").symlink_to(target)
    write_atomically(link, [b"new"])
    assert (link.is_symlink(), target.read_bytes(), stat.S_IMODE(target.stat().st_mode)) == (True, b"new", 0o640)
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_bytes)
        write_atomically(pipe, [b"streamed"])
    assert (received.result(), pipe.is_fifo()) == (b"streamed", True)
