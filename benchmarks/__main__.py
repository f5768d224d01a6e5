import argparse
import importlib
import logging

from benchmarks.tables import machine
from datamodules.errors import InputError

PARTS = ("ranking", "tracing", "audit", "explaining", "captions", "rivals", "precision", "cost", "scaling")

parser = argparse.ArgumentParser(prog="make bench", description="Measure the figures of docs/results.md.")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)} (default: all)")
parts = parser.parse_args().parts or PARTS
if unknown := set(parts) - set(PARTS):
    parser.error(f"unknown part {unknown.pop()}; choose from {', '.join(PARTS)}")
logging.basicConfig(format="%(message)s")
logging.getLogger("fieldmark").setLevel(logging.INFO)
print(machine())
try:
    for part in parts:
        importlib.import_module(f"benchmarks.{part}").main()
except InputError as error:
    raise SystemExit(f"error: {error}") from None
