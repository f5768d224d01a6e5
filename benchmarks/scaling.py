"""Time and peak memory at the usual size and at ten times it. Run it on an idle machine.

The encoders are tiny stand-ins, whose cost is linear by construction, so what is measured is our own code.
"""

import tempfile
from pathlib import Path

from PIL import Image

from benchmarks.cost import timed
from benchmarks.tables import print_table
from fieldmark.check_device.tiny_data import qa_rows, write_csv
from fieldmark.check_device.tiny_models import save_encoder, save_grounder

QUESTIONS, PHOTOS = 1000, 100  # four rows and five captions each


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, results = Path(scratch), []
        encoder, grounder = str(save_encoder(folder / "encoder")), str(save_grounder(folder / "grounder"))
        for times in (1, 10):
            cache, run = f"{folder}/cache{times}", f"{folder}/run{times}"
            table = str(write_csv(folder / f"qa{times}.csv", qa_rows(QUESTIONS * times, noise=0.1)))
            for number in range(PHOTOS * times):
                Image.new("RGB", (64, 48), (number % 256, number // 256, 0)).save(folder / f"{number}.png")
            rows = [[f"{row // 5}.png", "A brown dog and a cat on a couch."] for row in range(5 * PHOTOS * times)]
            captions = str(write_csv(folder / f"captions{times}.csv", rows, ("image", "caption")))
            audit = timed("`audit`", cache, "audit", table, "--encoder", encoder)
            training = [f"data.train={table}", f"encoder.name={encoder}", "trainer.max_epochs=2", "l2=1"]
            timed("run", cache, "run", "qa/custom", *training, "--out", run)
            rank, trace = timed("`rank`", cache, "rank", run, table, "--json"), timed("`trace`", cache, "trace", run)
            check = timed(
                "`check --quick --file`",
                cache,
                "check",
                "--file",
                captions,
                "--quick",
                "--grounder",
                grounder,
                "--tagger",
                "lexicon",
            )
            results.append([rank, audit, trace, check])
    rows = ([*usual, *larger[1:]] for usual, larger in zip(*results, strict=True))
    print_table("Scaling", ["Command", "Seconds", "Peak GB", "Seconds at ten times", "Peak GB at ten times"], rows)
