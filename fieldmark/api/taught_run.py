"""Writing a taught model as a whole run of its own. It knows run folders, and no model."""

import shutil
import uuid
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from fieldmark.io.files import new_folder, write_json, write_text
from fieldmark.io.saved import FORMAT
from fieldmark.runs.config.keys import to_yaml
from fieldmark.runs.folder import Manifest, RunFolder
from fieldmark.runs.report import write_run_report


def write_taught_run(
    source: RunFolder, out: Path, steps: Sequence[Mapping[str, Any]], write_stage: Callable[[Path], dict[str, float]]
) -> None:
    """`write_stage` fills the main stage's folder and returns its metrics. `steps` say what was taught.

    Of the old run's stages only the training curves are copied: their other files can quote a forgotten row.
    """
    with new_folder(out, source.path) as folder:
        run = RunFolder(folder)
        manifest = _manifest(source, steps)
        write_json(run.path / "run.json", manifest)
        experiment = source.config["name"].partition(", taught ")[0]
        config = source.config | {"name": f"{experiment}, taught {manifest['id'][:6]}"}  # `compare` keeps it apart
        write_text(run.path / "config.yaml", to_yaml(config))
        metrics = write_stage(run.main)
        write_json(run.main / "done.json", metrics)
        if (curves := source.main / "history.json").exists():
            shutil.copy(curves, run.main)
        write_run_report(run, metrics)
        write_json(run.path / "metrics.json", metrics)


def _manifest(source: RunFolder, steps: Sequence[Mapping[str, Any]]) -> Manifest:
    old = source.manifest
    origin = {"from": str(source.path.resolve()), "id": old["id"], "steps": list(steps)}
    return old | {
        "format": FORMAT,
        "id": uuid.uuid4().hex[:12],
        "started": datetime.now().astimezone().isoformat(timespec="seconds"),
        "taught": [*old.get("taught", []), origin],
    }
