import errno
import signal
import subprocess
import sys

import pytest

from hardpan.storage.atomic import WriteError, remove_unfinished, replacing, write_text


def test_a_write_makes_its_folders_and_leaves_nothing_else(tmp_path):
    path = tmp_path / "a b" / "é=1.txt"
    write_text(path, "één\n")
    assert path.read_bytes() == "één\n".encode()
    assert list(path.parent.iterdir()) == [path]


def test_a_full_disk_is_named_and_leaves_the_old_file_whole(tmp_path):
    path = tmp_path / "kept"
    write_text(path, "old")
    with pytest.raises(WriteError, match="disk or your quota is full"), replacing(path) as temporary:
        temporary.write_text("ne")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_killed_writer_leaves_the_old_file_whole_and_nothing_that_looks_like_one(tmp_path):
    path = tmp_path / "model_1.pt"
    write_text(path, "old")
    script = """
import os, pathlib, sys
from hardpan.storage.atomic import replacing
with replacing(pathlib.Path(sys.argv[1])) as temporary:
    temporary.write_text("ne")
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    assert path.read_text() == "old"
    assert list(tmp_path.glob("*.pt")) == [path]
    assert len(list(tmp_path.iterdir())) == 2
    remove_unfinished(tmp_path, "model_")
    assert list(tmp_path.iterdir()) == [path]
