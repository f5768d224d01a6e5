"""What the vote costs `rank` beside the paper's head, and a query's time among a million rows."""

import resource
import statistics
import subprocess
import sys
import time

import numpy as np

from fieldmark.evidence.vote import Rule, Vote

HEATS = 5
ROWS, WIDTH, CELLS, QUERIES = 1_000_000, 257, 1024, 200


def beside_the_papers_head() -> None:
    from benchmarks.speed.race import race, summary
    from benchmarks.speed.rank import ours, split_of
    from benchmarks.tables import measured, print_table

    rows = []
    for experiment in ("qa/wikiqa_quick", "qa/trecqa_quick"):
        vote, paper = measured(experiment)[0].runs[0], measured(experiment, "head=paper", name="paper")[0].runs[0]
        contenders, pairs = {"vote": ours(vote.path, "auto"), "paper": ours(paper.path, "auto")}, split_of(vote, "test")
        race(contenders, [pairs[:256]])
        for name, size in (("a file", len(pairs) // HEATS), ("ten candidates", 10)):
            laps = race(contenders, [pairs[heat * size : (heat + 1) * size] for heat in range(HEATS)])
            speed = summary([size / seconds for seconds in laps["vote"].seconds], ".0f")
            rows.append([f"`{experiment}`, {name}", speed, laps["paper"].over(laps["vote"])])
    print_table("`rank` under the vote", ["", "Pairs a second", "Share of `head=paper`'s speed"], rows)


def among_a_million_rows() -> None:
    """Unit vectors round 20,000 topics, a tenth of them labelled 1. The cells stand at random rows."""
    rng = np.random.default_rng(0)
    topics, keys = rng.standard_normal((20_000, WIDTH), np.float32), np.empty((ROWS + QUERIES, WIDTH), np.float32)
    for block in np.array_split(keys, 100):
        block[:] = topics[rng.integers(len(topics), size=len(block))] + rng.standard_normal(block.shape, np.float32)
        block /= np.linalg.norm(block, axis=1, keepdims=True)
    labels = (rng.random(ROWS) < 0.1).astype(int)
    for cells in (CELLS, 16):
        vote, seconds, read = Vote(keys[:ROWS], labels, keys[:cells], Rule(64, 4, 3, balanced=True)), [], []
        for query in keys[ROWS:]:
            start = time.perf_counter()
            read.append(vote(query[None]).rows_read[0])
            seconds.append(time.perf_counter() - start)
        del vote
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
        figures = f"{1000 * statistics.median(seconds):.1f} ms a query, {np.mean(read):,.0f} rows read, {peak:.1f} GB"
        print(f"\n{ROWS:,} rows, K = {cells}: {figures}", flush=True)


def main() -> None:
    subprocess.run([sys.executable, "-m", __name__], check=True)  # in a process of its own, for its peak memory
    beside_the_papers_head()


if __name__ == "__main__":
    among_a_million_rows()
