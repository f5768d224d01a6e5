"""qa/faq beside SetFit on the same encoder, with ten rows for each of BANKING77's intents."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

from benchmarks.faq import files, trained
from benchmarks.faq_best import FEW
from benchmarks.tables import print_table
from fieldmark.faq.evaluation import labels_of
from fieldmark.faq.tables import read_entries
from fieldmark.io.defaults import defaults

PAIRINGS = 20  # for each row, as in SetFit's paper


def main(seed: int = 0) -> None:
    """Both start from the downloaded encoder, with nothing cached."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    paths = files(FEW, seed)
    train, test = map(read_entries, paths)
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        line = ["run", "qa/faq", f"data.train={paths[0]}", "wandb.mode=disabled", "--out", f"{scratch}/run"]
        environment = os.environ | {"FIELDMARK_CACHE": scratch}
        subprocess.run([sys.executable, "-m", "fieldmark", *line], env=environment, capture_output=True, check=True)
        seconds = time.perf_counter() - start  # before `trained`, which may train a run of its own
        rows = [["qa/faq", f"{trained(FEW, seed).metrics['test/accuracy']:.3f}", f"{seconds:.0f}"]]
        start = time.perf_counter()
        model = SetFitModel.from_pretrained(defaults("qa/faq", "model.encoder")["name"])
        data = Dataset.from_dict({"text": [entry.question for entry in train], "label": list(labels_of(train))})
        options = {"num_iterations": PAIRINGS, "seed": seed, "save_strategy": "no", "report_to": "none"}
        with redirect_stdout(sys.stderr):  # SetFit prints its losses, which would be kept with the table
            Trainer(model, TrainingArguments(str(Path(scratch, "setfit")), **options), train_dataset=data).train()
        seconds = time.perf_counter() - start
    right = model.predict([entry.question for entry in test], as_numpy=True) == labels_of(test)
    rows.append(["SetFit", f"{right.mean():.3f}", f"{seconds:.0f}"])
    print_table("Ten rows an intent, on the default encoder", ["", "accuracy", "seconds to train"], rows)
