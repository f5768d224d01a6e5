"""`make bench`. Each part has a process of its own, so that none inherits another's peak memory or settings."""

import argparse
import subprocess
import sys
from pathlib import Path

TABLES = Path("runs/bench/tables")
SPEED = (
    "rank",
    "export",
    "vote",
    "memory",
    "audit",
    "trace",
    "ask",
    "few_shot",
    "serve",
    "regions",
    "explain",
    "check",
    "claims",
)
ACCURACY = (
    "ranking",
    "voters",
    "memory",
    "teaching",
    "best",
    "tracing",
    "audit",
    "photo_audit",
    "regions",
    "shortcuts",
    "reasons",
    "explaining",
    "equation_2",
    "uncaptioned",
    "captions",
    "claims",
    "verdicts",
    "rivals",
    "paths",
    "precision",
)
FAQS = ("faq", "faq_audit", "faq_default", "faq_kinds", "faq_best", "messages", "traffic", "triage", "words")
PARTS = (*(f"speed.{name}" for name in SPEED), *ACCURACY, *FAQS, "cost", "scaling")


def chosen_parts() -> list[str]:
    parser = argparse.ArgumentParser(prog="make bench", description="Measure the figures of docs/results.md.")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"speed, or some of {', '.join(PARTS)} (default: all)")
    parts = []
    for asked in parser.parse_args().parts or PARTS:
        if not (found := [part for part in PARTS if asked in (part, part.partition(".")[0])]):
            parser.error(f"unknown part {asked}; choose from speed, {', '.join(PARTS)}")
        parts += found
    return parts


def finishes(part: str) -> bool:
    """Show the part's tables as they come, and keep them if it reaches its end."""
    command, lines = [sys.executable, "-u", "-m", "benchmarks.part", part], []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            lines.append(line)
    if process.returncode == 0:
        TABLES.mkdir(parents=True, exist_ok=True)
        (TABLES / f"{part}.md").write_text("".join(lines), "utf-8")
    return process.returncode == 0


try:
    failed = [part for part in chosen_parts() if not finishes(part)]
except KeyboardInterrupt:
    sys.exit(130)
if failed:
    sys.exit(f'error: not every part finished. To try those again: make bench ARGS="{" ".join(failed)}"')
print(f"The tables are in {TABLES}.", file=sys.stderr)
