"""The public data sets: how to get them, and how to know them from a user's own rows."""

from pathlib import Path

from datamodules.io.sources import SOURCES

# `fingerprint`s of whole files. Only rows from these go to W&B unasked.
PUBLISHED = {
    "b8e35703fb5ef80dc9e00117da790149",  # TrecQA dev-clean.tsv
    "2174ffee46ab9dc37c9bfa9299e385c6",  # TrecQA test-clean.tsv
    "e52fc86f59c5482d274f9b98d791f8da",  # TrecQA train-all.tsv
    "f24789a2bd8b6ed8af713b667eb8dd96",  # WikiQA-dev.tsv
    "16238ae4b1e08b2e58b109b16ba31dc5",  # WikiQA-test.tsv
    "903d53cdd6a3a28157e6e2c1cfe4270c",  # WikiQA-train.tsv
    "45935ecbb3c70217d49501d316c8c13a",  # sample.csv
}


def how_to_get(path: Path) -> str | None:
    """Advice for a missing file, if it is where a public data set belongs."""
    if (name := path.parent.name) in SOURCES:
        return f"{path} does not exist.\nRun `fieldmark data {name}`, or set the data root: DATA= or FIELDMARK_DATA."
    return None
