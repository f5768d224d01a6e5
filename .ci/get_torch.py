"""Install the build of torch that suits this machine. With --check, only say whether there is one.

On Linux, the build that pip takes by default brings gigabytes of CUDA libraries. TORCH chooses: `auto`, `cpu`,
`cuda` (that default build), or one of uv's names for a build, such as `cu126` or `rocm7.1`.
"""

from __future__ import annotations  # an old Python must get as far as the message that says it is too old

import os
import platform
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

CONSTRAINTS = Path(__file__).parents[1] / "constraints.txt"


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def what_is_needed() -> str | None:
    """Why the pinned torch has no wheel for this system, if it has none."""
    if not (3, 11) <= numbers(platform.python_version()) <= (3, 14):
        return f"Python 3.11 to 3.14 is needed, and this is {platform.python_version()}: make PYTHON=python3.13"
    if platform.system() == "Darwin":
        if platform.machine() != "arm64":
            return "torch has no build for Intel Macs. Use a Linux container or, on Apple silicon, an arm64 Python."
        if numbers(platform.mac_ver()[0]) < (14,):
            return f"macOS 14 or later is needed, and this is {platform.mac_ver()[0]}."
    if platform.system() == "Linux":
        if platform.machine() not in ("x86_64", "aarch64"):
            return f"An x86-64 or 64-bit ARM processor is needed, and this is {platform.machine()}."
        library, version = platform.libc_ver()
        if library != "glibc" or numbers(version) < (2, 28):
            found = f"glibc {version}" if library == "glibc" else "another C library"
            return f"glibc 2.28 or later is needed, and this system has {found}. Use a container, such as Debian's."
    return None


def choose_build() -> str:
    chosen = os.environ.get("TORCH") or "auto"
    if chosen != "auto":
        return chosen
    if shutil.which("nvidia-smi"):
        return "auto"  # uv matches the build to the driver
    return "cuda" if shutil.which("sbatch") else "cpu"  # a cluster's login node has no GPU, but its jobs do


def run_module(*arguments: str, silent: bool = False) -> bool:
    return not subprocess.run([sys.executable, "-m", *arguments], capture_output=silent).returncode


def install(build: str) -> bool:
    """pip may have been given a source for the CPU build. If not, uv knows where torch's makers keep each build."""
    (torch,) = re.findall(r"^torch==\S+", CONSTRAINTS.read_text(), re.MULTILINE)
    options = ["--quiet", "--constraint", str(CONSTRAINTS)]
    if build == "cpu" and run_module("pip", "install", *options, f"{torch}+cpu", silent=True):
        return True
    if not run_module("pip", "install", *options, "uv"):
        return False
    return run_module("uv", "pip", "install", *options, "--python", sys.executable, "--torch-backend", build, torch)


def main(arguments: list[str]) -> None:
    if needed := what_is_needed():
        sys.exit(needed)
    if "--check" in arguments or platform.system() != "Linux" or find_spec("torch"):
        return
    build = choose_build()
    print(f"Getting torch's '{build}' build. For another, remove .venv and give make TORCH=cpu or TORCH=cuda.")
    if build == "cuda" or install(build):
        return
    if os.environ.get("TORCH") == build != "auto":
        sys.exit(f"Could not get torch's '{build}' build. TORCH=cuda takes the default one, which also runs on a CPU.")
    print("warning: that build is out of reach. The default one works too, but brings gigabytes of CUDA libraries.")


if __name__ == "__main__":
    main(sys.argv[1:])
