"""One question, once loaded, beside sentence-transformers; and BANKING77 from an empty cache."""

import os
import sys
import tempfile
import time
from pathlib import Path

import fieldmark
from benchmarks.faq_data import intents
from benchmarks.peak import peak_bytes
from benchmarks.speed.race import race, summary
from benchmarks.tables import print_table
from fieldmark.faq.tables import read_entries
from fieldmark.io.defaults import defaults
from fieldmark.text.clauses import clauses_of

HEATS, QUESTIONS = 5, 100


def one_question(run: Path, heats: int = HEATS, *, plain: bool = False) -> None:
    """A `plain` question has one clause."""
    import torch
    from sentence_transformers import SentenceTransformer, util

    model, peer = (
        fieldmark.load(run, device="cpu"),
        SentenceTransformer(defaults("qa/faq", "model.encoder")["name"], device="cpu"),
    )
    stored = len(read_entries(intents("banking77", "train")))
    corpus = util.normalize_embeddings(torch.randn(stored, len(peer.encode("hello"))))  # its values cost no time

    def search(question: str) -> object:
        query = peer.encode(question, convert_to_tensor=True, show_progress_bar=False)
        return util.semantic_search(query, corpus, top_k=16, score_function=util.dot_score)

    questions = [entry.question for entry in read_entries(intents("banking77", "test"))]
    questions = [question for question in questions if not plain or len(clauses_of(question)) == 1]
    contenders = {
        "`FAQModel.ask`, with all its evidence": lambda heat: [model.ask(question, evidence=16) for question in heat],
        "sentence-transformers: encode and search": lambda heat: [search(question) for question in heat],
    }
    race(contenders, [questions[:5]])
    laps = race(contenders, [questions[start :: len(questions) // QUESTIONS][:QUESTIONS] for start in range(heats)])
    *_, peers = laps.values()
    rows = [
        [name, summary([1000 * s / QUESTIONS for s in own.seconds], ".1f"), own.over(peers)]
        for name, own in laps.items()
    ]
    print_table(f"One {'plain ' * plain}question among {stored:,} rows", ["", "ms", "of the peer's time"], rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            sys.executable,
            "-m",
            "fieldmark",
            "run",
            "qa/banking77",
            "wandb.mode=disabled",
            "--out",
            f"{scratch}/run",
        ]
        start = time.perf_counter()
        peak = peak_bytes(command, environment=os.environ | {"FIELDMARK_CACHE": scratch})
        seconds = time.perf_counter() - start
        print_table("qa/banking77 from an empty cache", ["seconds", "GB"], [[f"{seconds:.0f}", f"{peak / 1e9:.2f}"]])
        one_question(Path(scratch, "run"), plain=True)
        one_question(Path(scratch, "run"))
