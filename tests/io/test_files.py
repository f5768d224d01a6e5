import errno
from pathlib import Path

import pytest

from fieldmark.io.files import atomic, write_text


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
