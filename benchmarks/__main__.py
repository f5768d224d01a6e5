import argparse
import importlib
import logging

from benchmarks.tables import machine
from fieldmark.io.errors import InputError

SPEED = ("rank", "export", "vote", "memory", "audit", "trace", "ask", "serve", "regions", "explain", "check", "claims")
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

parser = argparse.ArgumentParser(prog="make bench", description="Measure the figures of docs/results.md.")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"speed, or some of {', '.join(PARTS)} (default: all)")
parts = []
for asked in parser.parse_args().parts or PARTS:
    if not (found := [part for part in PARTS if asked in (part, part.partition(".")[0])]):
        parser.error(f"unknown part {asked}; choose from speed, {', '.join(PARTS)}")
    parts += found
logging.basicConfig(format="%(message)s")
logging.getLogger("fieldmark").setLevel(logging.INFO)
print(machine())
try:
    for part in parts:
        importlib.import_module(f"benchmarks.{part}").main()
except InputError as error:
    raise SystemExit(f"error: {error}") from None
