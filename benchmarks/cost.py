"""Wall time and peak memory of the real commands. Run it on an idle machine, with the models downloaded."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.peak import peak_bytes
from benchmarks.tables import RUNS, print_table

EXPERIMENTS = (
    "qa/wikiqa",
    "qa/wikiqa_quick",
    "cub/explain select.verifier=null select.importance=0",  # speed.explain times what those two add for a photo
    "foil/critic",
)


def timed(name: str, cache: str, *arguments: str) -> list[str]:
    environment = os.environ | {"FIELDMARK_CACHE": cache, "WANDB_MODE": "offline"}
    start = time.perf_counter()
    try:
        peak = peak_bytes([sys.executable, "-m", "fieldmark", *arguments], environment=environment, quiet=False)
    except subprocess.CalledProcessError:
        raise SystemExit(f"{name} failed.") from None
    return [name, f"{time.perf_counter() - start:.1f}", f"{peak / 1e9:.2f}"]


def main() -> None:
    RUNS.mkdir(parents=True, exist_ok=True)
    out = tempfile.mkdtemp(prefix="cost-", dir=RUNS)
    rows = []
    for line in EXPERIMENTS:
        name, *overrides = line.split()
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (
                timed(f"`{line}`", cache, "run", name, *overrides, "--out", f"{out}/{name}-{n}") for n in (1, 2)
            )
        rows.append([*cold, *warm[1:]])
    print_table(f"`run` (the runs are in {out})", ["", "Seconds, cold", "Peak GB", "Seconds, warm", "Peak GB"], rows)

    commands = {
        "`list`": ["list"],
        "`show qa/wikiqa`": ["show", "qa/wikiqa"],
        "`trace` on `qa/wikiqa`": ["trace", f"{out}/qa/wikiqa-2"],
        "`make sweep-cells`, cold": ["sweep", "qa/wikiqa", "cells=0,2,16,32,64", "seed=0,1,2", "--out", f"{out}/sweep"],
    }
    with tempfile.TemporaryDirectory() as cache:
        rows = [timed(name, cache, *arguments) for name, arguments in commands.items()]
    print_table("Other commands", ["Command", "Seconds", "Peak GB"], rows)
