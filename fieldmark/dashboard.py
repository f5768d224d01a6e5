"""The standard W&B dashboard for runs of QA and of photos: `python -m fieldmark.dashboard ENTITY [PROJECT]`."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

from fieldmark.io.errors import first_line

CURVES = ("qa/dev/map", "qa/train/loss", "qa/memory/cells_used", "qa/memory/largest_share")
SCORES = ("test/map", "test/mrr", "test/shuffled_labels/map")
BY_CELLS = ("dev/map", "test/map", "memory/rows_read")
PHOTOS_BY_CELLS = ("dev/class_accuracy", "test/class_accuracy", "dev/heaviest/vote", "dev/heaviest/area")


def workspace(entity: str, project: str) -> Any:
    import wandb_workspaces.reports.v2 as panels
    import wandb_workspaces.workspaces as ws

    def by_cells(names: Sequence[str]) -> list[Any]:
        return [
            panels.ScatterPlot(title=f"{name} by memory cells", x=panels.Config("cells"), y=panels.SummaryMetric(name))
            for name in names
        ]

    sections = {
        "Scores": [panels.BarPlot(title="Test scores", metrics=list(SCORES)), *by_cells(BY_CELLS)],
        "Photos": by_cells(PHOTOS_BY_CELLS),
        "Training": [panels.LinePlot(title=name, x="qa/step", y=[name]) for name in CURVES],
    }
    return ws.Workspace(
        entity=entity,
        project=project,
        name="Fieldmark",
        sections=[ws.Section(name=name, panels=members, is_open=True) for name, members in sections.items()],
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m fieldmark.dashboard", description="Create the W&B dashboard.")
    parser.add_argument("entity", help="your W&B user or team")
    parser.add_argument("project", nargs="?", default="fieldmark")
    arguments = parser.parse_args()

    import wandb

    try:
        if not wandb.login(prompt=False, verify=False):
            sys.exit("error: a dashboard lives on W&B's server. Run `wandb login` first.")
        print(workspace(arguments.entity, arguments.project).save().url)
    except ImportError:
        sys.exit('error: this needs wandb-workspaces: pip install ".[dashboard]"')
    except wandb.Error as error:
        sys.exit(f"error: W&B refused: {first_line(error)}")


if __name__ == "__main__":
    main()
