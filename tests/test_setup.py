"""Which torch `make` installs, on pretend systems. Nothing is installed."""

import platform
import runpy
import shutil
import subprocess
from importlib import util
from pathlib import Path
from types import SimpleNamespace

import pytest

SCRIPT = Path(__file__).parents[1] / ".ci/get_torch.py"
LAPTOP = {"python_version": "3.12.4", "system": "Linux", "machine": "x86_64", "libc_ver": ("glibc", "2.28")}
MAC = {"system": "Darwin", "machine": "arm64", "mac_ver": ("14.0",)}


@pytest.fixture
def set_up(monkeypatch):
    """Run the script, and return the build that it got, or None if it leaves that to pip's default."""

    def run(programs=(), reachable=("uv",), torch="", **system):
        builds = []

        def installer(line, **_):
            if line[-1].endswith("+cpu") and "pip" in reachable:
                builds.append("cpu")
            elif "--torch-backend" in line and "uv" in reachable:
                builds.append(line[line.index("--torch-backend") + 1])
            return SimpleNamespace(returncode=0 if builds or line[-1] == "uv" else 1)

        with monkeypatch.context() as patch:
            for name, value in (LAPTOP | system).items():
                patch.setattr(platform, name, lambda value=value: value)
            patch.setenv("TORCH", torch)
            patch.setattr(shutil, "which", lambda name: name in programs)
            patch.setattr(util, "find_spec", lambda _: None)
            patch.setattr(subprocess, "run", installer)
            runpy.run_path(str(SCRIPT))["main"]([])
        return builds[0] if builds else None

    return run


@pytest.mark.parametrize(
    ("machine", "build"),
    [
        ({}, "cpu"),
        ({"reachable": ["pip"]}, "cpu"),
        ({"programs": ["nvidia-smi"]}, "auto"),
        ({"programs": ["sbatch"]}, None),
        ({"programs": ["nvidia-smi"], "torch": "cpu"}, "cpu"),
        ({"torch": "cu126"}, "cu126"),
        ({"torch": "cuda"}, None),
        (MAC, None),
    ],
)
def test_the_build_suits_the_machine(set_up, machine, build):
    assert set_up(**machine) == build


def test_a_build_out_of_reach_stops_the_set_up_only_if_it_was_asked_for(set_up, capsys):
    assert set_up(reachable=[]) is None
    assert "gigabytes of CUDA" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="Could not get torch's 'cpu' build"):
        set_up(reachable=[], torch="cpu")


@pytest.mark.parametrize(
    ("system", "needed"),
    [
        ({"python_version": "3.15.0"}, "Python 3.11 to 3.14"),
        ({"python_version": "3.9.18"}, "Python 3.11 to 3.14"),
        ({"libc_ver": ("glibc", "2.17")}, "glibc 2.28 or later"),
        ({"libc_ver": ("", "")}, "another C library"),
        ({"machine": "armv7l"}, "64-bit ARM"),
        (MAC | {"machine": "x86_64"}, "Intel Macs"),
        (MAC | {"mac_ver": ("13.6.1",)}, "macOS 14"),
    ],
)
def test_a_system_without_a_build_is_told_what_it_needs(set_up, system, needed):
    with pytest.raises(SystemExit, match=needed):
        set_up(**system)
