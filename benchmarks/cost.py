"""Wall time and peak memory of the real commands. Run it on an idle machine, with the encoder downloaded."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.tables import RUNS, print_table


def timed(name: str, cache: str, *arguments: str) -> list[str]:
    environment = os.environ | {"FIELDMARK_CACHE": cache, "WANDB_MODE": "offline"}
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "fieldmark", *arguments], env=environment, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{name} failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return [name, f"{time.perf_counter() - start:.1f}", f"{peak / 1e9:.2f}"]


def main() -> None:
    RUNS.mkdir(parents=True, exist_ok=True)
    out = tempfile.mkdtemp(prefix="cost-", dir=RUNS)
    with tempfile.TemporaryDirectory() as cache:
        commands = {
            "`list`": ["list"],
            "`show qa/wikiqa`": ["show", "qa/wikiqa"],
            "`run demo`": ["run", "demo", "--out", f"{out}/demo"],
            "`run qa/wikiqa`, cold cache": ["run", "qa/wikiqa", "--out", f"{out}/cold"],
            "`run qa/wikiqa`, warm cache": ["run", "qa/wikiqa", "--out", f"{out}/warm"],
            "`trace` on that run": ["trace", f"{out}/warm"],
            "`make sweep-cells`, warm cache": [
                *("sweep", "qa/wikiqa", "cells=0,2,16,32,64", "seed=0,1,2", "--out", f"{out}/sweep")
            ],
            "`run demo/birds`": ["run", "demo/birds", "--out", f"{out}/birds"],
            **{
                f"`run {name}`, {state} cache": ["run", name, "--out", f"{out}/{name}-{state}"]
                for name in ("qa/trecqa", "cub/explain", "foil/critic")
                for state in ("cold", "warm")
            },
        }
        rows = [timed(name, cache, *arguments) for name, arguments in commands.items()]
    print_table(f"Cost (the runs are in {out})", ["Command", "Seconds", "Peak GB"], rows)
