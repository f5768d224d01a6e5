import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from fieldmark.io.files import atomic, new_folder, write_text
from tests.standins import files_with


def test_a_failed_write_names_its_file_and_keeps_the_old_one():
    write_text(Path("run/metrics.json"), "old")
    with pytest.raises(OSError, match=r"No space.*run/metrics\.json"), atomic(Path("run/metrics.json")) as scratch:
        scratch.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert {path.name: path.read_text() for path in Path("run").iterdir()} == {"metrics.json": "old"}


def test_a_write_that_cannot_replace_its_target_names_the_target():
    Path("taken").mkdir()
    with pytest.raises(IsADirectoryError) as failure:
        write_text(Path("taken"), "text")
    assert failure.value.filename == "taken"


def test_the_command_says_which_file_found_no_room(cli, trained, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    for method in ("write_text", "write_bytes"):
        monkeypatch.setattr(Path, method, full)
    error = cli("compare", trained, "--out", "compared", fails=True).err
    assert error.startswith(("error: compared/plot.png: No space", "error: compared/report.html: No space"))
    assert "Make room" in error


KILLED = """
import os, signal, pathlib
from fieldmark.io.files import new_folder
with new_folder(pathlib.Path("out/killed"), pathlib.Path("source")) as folder:
    folder.mkdir()
    (folder / "rows").write_text("private")
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.skipif(os.name == "nt", reason="needs Unix signals")
def test_the_next_writer_removes_a_killed_ones_folder_and_no_live_ones():
    with new_folder(Path("out/live"), Path("source")) as live:
        live.mkdir()
        subprocess.run([sys.executable, "-c", KILLED], timeout=60)
        assert files_with("private", "out")
        with new_folder(Path("out/next"), Path("source")) as folder:
            folder.mkdir()
    assert sorted(path.name for path in Path("out").iterdir()) == ["live", "next"]
