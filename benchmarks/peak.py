"""The peak memory of a command."""

import subprocess
import sys
from collections.abc import Mapping, Sequence

# A child's peak memory starts at its parent's, so a bare Python starts the command, and says what it took.
WATCH = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); print(r.getrusage(-1).ru_maxrss)"


def peak_bytes(
    line: Sequence[object], given: str = "", environment: Mapping[str, str] | None = None, quiet: bool = True
) -> int:
    """Run a command to its end, with `given` as its stdin. Unless it is `quiet`, its stderr is shown."""
    watched = [sys.executable, "-S", "-c", WATCH, *map(str, line)]
    errors = subprocess.DEVNULL if quiet else None
    done = subprocess.run(
        watched, input=given, env=environment, check=True, stdout=subprocess.PIPE, stderr=errors, text=True
    )
    return int(done.stdout.splitlines()[-1]) * (1 if sys.platform == "darwin" else 1024)
