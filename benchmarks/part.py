"""One part of `make bench`, under a heading that names it and the machine."""

import importlib
import logging
import sys
import time

from benchmarks.tables import machine
from fieldmark.io.errors import InputError

(part,), start = sys.argv[1:], time.perf_counter()
logging.basicConfig(format="%(message)s")
logging.getLogger("fieldmark").setLevel(logging.INFO)
print(f"## {part}\n\n{machine()}")
try:
    importlib.import_module(f"benchmarks.{part}").main()
except InputError as error:
    sys.exit(f"error: {part}: {error}")
except KeyboardInterrupt:
    sys.exit(130)
print(f"\nIt took {(time.perf_counter() - start) / 60:.1f} minutes.\n")
