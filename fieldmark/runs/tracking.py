"""W&B: one run for a whole experiment, and never a prompt."""

import logging
import os
import re
import shlex
import subprocess
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import WandbLogger
from lightning.pytorch.utilities import rank_zero_only

from fieldmark.io.errors import first_line
from fieldmark.report.pictures import draw_panels
from fieldmark.report.sections import Cards, Gallery, Section, Table
from fieldmark.runs.config.keys import Config, settings
from fieldmark.runs.config.plan import WandbSettings
from fieldmark.runs.folder import RunFolder

log = logging.getLogger(__name__)

# In seconds. W&B's own variables, such as WANDB_FINISH_TIMEOUT, come first.
TIMEOUTS = {"login_timeout": 30, "init_timeout": 30, "finish_timeout": 60}


class StageLogger(WandbLogger):
    """Logs `<stage>/<metric>` against `<stage>/step`, so that each stage's curves start at its own step 0."""

    def __init__(self, tracker: "Tracker", stage: str) -> None:
        super().__init__(experiment=tracker.run)
        self.tracker, self.stage = tracker, stage
        tracker.send(lambda run: run.define_metric(f"{stage}/*", step_metric=f"{stage}/step"))

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        named = {f"{self.stage}/{name}": value for name, value in {**metrics, "step": step}.items()}
        self.tracker.send(lambda run: run.log(named))

    @rank_zero_only
    def log_hyperparams(self, params: Any) -> None:
        self.tracker.send(lambda _: WandbLogger.log_hyperparams(self, params))


class Tracker:
    """The experiment's W&B run. Only the first rank has one; with W&B off, every method does nothing."""

    def __init__(self, config: Config, folder: RunFolder, is_first: bool, home: Path) -> None:
        """`home` is where the finished run will be."""
        self.config, self.folder, self.is_first, self.home = config, folder, is_first, home
        self.options: WandbSettings = config["wandb"]
        self.is_lost = False
        mode: object = self.options["mode"]
        if mode == "auto":
            mode = os.environ.get("WANDB_MODE", "auto")
        self.enabled = mode not in ("disabled", "off", False)
        self.run = self._start(mode) if self.enabled and is_first else None

    def _start(self, mode: object) -> Any:
        os.environ.setdefault("WANDB_SILENT", "true")
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        if mode in ("auto", "online"):
            try:
                if wandb.login(prompt=False, verify=False):
                    return self._init("online")
                if mode == "online":
                    log.warning("Not logged in to W&B (`wandb login`), so this run is logged offline.")
            except wandb.Error as error:
                log.warning(f"W&B cannot be reached ({first_line(error)}), so this run is logged offline.")
                wandb.teardown()
        try:
            return self._init("offline")
        except Exception as error:  # as in `send`
            log.warning(f"W&B cannot start ({first_line(error)}). The run goes on without it.")
            return None

    def _init(self, mode: Any) -> Any:
        import wandb

        timeouts: dict[str, Any] = {
            name: seconds for name, seconds in TIMEOUTS.items() if f"WANDB_{name.upper()}" not in os.environ
        }
        return wandb.init(
            mode=mode,
            id=self.folder.manifest["id"],
            resume="allow",  # offline too: `wandb sync` then appends this log to the earlier ones
            name=f"{self.config['name']} {self.home.name}",
            dir=self.home.resolve(),  # its service may have been started in another folder
            config=_logged_config(self.config),
            project=self.options["project"],
            entity=self.options["entity"],
            group=self.options["group"],
            tags=self.options["tags"],
            # The console can quote a user's rows, so it is not captured.
            settings=wandb.Settings(console="off", save_code=False, finish_timeout_raises=True, **timeouts),
        )

    def send(self, call: Callable[[Any], object]) -> None:
        """Call with the W&B run. Training is worth more than its curves, so a failure only ends the logging."""
        if self.run is None or self.is_lost:
            return
        try:
            call(self.run)
        except Exception as error:  # its service fails in many ways, under no common class
            self._give_up(error)

    def logger(self, stage: str) -> StageLogger | None:
        # Every rank gets one, but without a run the first rank's would start its own.
        return StageLogger(self, stage) if self.enabled and (self.run or not self.is_first) else None

    def publish(self, metrics: Mapping[str, float], sections: Iterable[Section]) -> None:
        if self.run is None:
            return
        tables = {}
        for section in sections:
            is_allowed = self.options["upload_data"] or not section.private
            if is_allowed and (table := _as_table(section)):
                name = re.sub(r"\W+", "_", section.title).strip("_").lower()
                tables[f"tables/{name}"] = table
        self.send(lambda run: run.summary.update(dict(metrics)))
        self.send(lambda run: run.log(tables))

    def close(self, *, failed: bool) -> None:
        if self.run is None:
            return
        logs = self.home / "wandb"
        if self.run.offline:
            log.info(f"W&B is offline. To upload: {sync_command(logs, 'offline-run-*')}")
        else:
            log.info(f"W&B: {self.run.url}")
        try:
            self.run.finish(exit_code=int(failed))
        except TimeoutError:
            command = sync_command(logs, Path(self.run.settings.sync_dir).name, "--include-online")
            log.warning(f"W&B did not take all of the run in time. To upload the rest: {command}")
        except Exception as error:  # as in `send`
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        if not self.is_lost:
            log.warning(f"W&B has stopped answering ({first_line(error)}). The run goes on, and its folder has it all.")
        self.is_lost = True


def sync_command(folder: Path, pattern: str, *flags: str) -> str:
    """The line that uploads the logs in `folder` that match `pattern`. Windows' shells expand no pattern."""
    if os.name == "nt":
        return subprocess.list2cmdline(["wandb", "sync", *flags, *map(str, sorted(folder.glob(pattern)))])
    return f"{shlex.join(['wandb', 'sync', *flags, str(folder)])}/{pattern}"


def _logged_config(config: Config) -> Config:
    """By dotted key, and the model's own also by their short names: a W&B panel takes a dot for nesting."""
    dotted = settings(config)
    short = {key.removeprefix("model."): value for key, value in dotted.items() if re.fullmatch(r"model\.\w+", key)}
    return short | dotted


def _as_table(section: Section) -> Any:
    import wandb

    rows: list[list[Any]]
    if isinstance(section, Table):
        columns, rows = section.columns, section.rows
    elif isinstance(section, Cards):
        columns = ["item", "text", "notes", "rows"]
        rows = [_card_as_row(card, section.columns) for card in section.cards]
    elif isinstance(section, Gallery):
        columns = ["picture", "text"]
        rows = [[wandb.Image(draw_panels(row)), "\n".join(panel["text"] for panel in row)] for row in section.rows]
    else:
        return None
    return wandb.Table(columns=[column or "name" for column in columns], data=rows, allow_mixed_types=True)


def _card_as_row(card: Mapping[str, Any], columns: list[str]) -> list[Any]:
    lines = (", ".join(f"{name}: {cell}" for name, cell in zip(columns, row, strict=True)) for row in card["rows"])
    return [card["heading"], card["text"], ", ".join(card["tags"]), "\n".join(lines)]
