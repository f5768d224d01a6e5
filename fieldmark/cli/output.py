"""Where a command's notes and warnings go."""

import io
import logging
import os
import sys

from fieldmark.report.terminal import plain


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        rank = os.environ.get("RANK") or os.environ.get("LOCAL_RANK") or os.environ.get("SLURM_PROCID") or 0
        if int(rank) == 0:
            prefix = "warning: " if record.levelno > logging.INFO else ""
            print(prefix + plain(record.getMessage()), file=sys.stderr)


def set_up_output() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("fieldmark")
    logger.handlers, logger.propagate = [_ToStderr()], False
    logger.setLevel(logging.INFO)
