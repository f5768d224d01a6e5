"""A server calls one loaded model from many threads."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest
import torch
import transformers

import fieldmark
from fieldmark.encoders import pair_encoder, pretrained
from fieldmark.encoders.frozen_pairs import FrozenEncoder
from fieldmark.encoders.vision import scene_encoder
from fieldmark.encoders.vision.scene_encoder import CachedEncoder
from fieldmark.qa.pairs import Pair
from fieldmark.runs.config.compose import compose
from tests.standins import FILLERS, TOPICS

CPU = torch.device("cpu")
THREADS = 6
RUNS = Path(__file__).parents[1] / "fixtures/format-1"


@pytest.fixture(autouse=True)
def _switch_often(monkeypatch):
    monkeypatch.setenv("FIELDMARK_CACHE", str(Path("cache").resolve()))
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(usual)


@pytest.fixture
def models_loaded(monkeypatch):
    loaded, load = [], pretrained._load_model
    monkeypatch.setattr(pretrained, "_load_model", lambda *given, **named: loaded.append(1) or load(*given, **named))
    return loaded


def at_once(work):
    start = Barrier(THREADS)

    def call(number):
        start.wait()
        return work(number)

    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(call, range(THREADS)))


def test_a_cold_pair_encoder_loads_once_and_fills_its_cache_from_threads(encoder, models_loaded):
    settings = pair_encoder.pin_pair_encoder(compose("demo")["model"]["encoder"] | {"name": str(encoder)})
    pairs = [Pair(1, topic, word) for topic in TOPICS for word in FILLERS[:3]]
    shared = FrozenEncoder(*pair_encoder.members(settings), CPU)
    results = at_once(lambda number: shared(pairs[3 * number :]))
    assert len(models_loaded) == 1
    for number, result in enumerate(results):
        torch.testing.assert_close(result.arrays(), shared.encoder(pairs[3 * number :]))


def test_phrases_are_embedded_from_threads_while_their_cache_overflows(grounder, models_loaded, monkeypatch):
    monkeypatch.setattr(scene_encoder, "MAX_RECENT_PHRASES", 2)
    settings = compose("foil/critic")["model"]["vision"] | {"grounder": str(grounder)}
    shared = CachedEncoder(scene_encoder.pin_vision(settings), CPU)

    def embed(number):
        shared.cache_phrases(FILLERS[:number])
        return [shared.embed([*FILLERS, topic]) for topic in TOPICS]

    results = at_once(embed)
    assert len(models_loaded) == 1
    expected = [shared.grounder.embed([*FILLERS, topic]) for topic in TOPICS]
    torch.testing.assert_close(results, [expected] * THREADS)


def test_threads_do_not_truncate_by_each_others_length(encoder):
    tokenizer = pretrained.load(transformers.AutoTokenizer, str(encoder), "")

    def lengths(number):
        calls = (
            pretrained.tokenize(tokenizer, "owl " * 20, truncation=True, max_length=4 + number) for _ in range(200)
        )
        return {len(tokens["input_ids"]) for tokens in calls}

    assert at_once(lengths) == [{4 + number} for number in range(THREADS)]


@pytest.mark.parametrize(
    ("run", "models", "ask"),
    [
        ("qa-run", 1, lambda model, number: model.rank(TOPICS[number], FILLERS[number:])),
        ("captions-run", 1, lambda model, number: model.check("dog.jpg", f"A {['dog', 'red cat'][number % 2]}.")),
        ("explain-run", 2, lambda model, _: model.explain("bird.png")),
    ],
    ids=["rank", "check", "explain"],
)
def test_a_run_that_was_just_opened_answers_threads_as_it_answers_one(models_loaded, monkeypatch, run, models, ask):
    monkeypatch.chdir(RUNS)
    model = fieldmark.load(run, device="cpu")
    results = at_once(lambda number: ask(model, number))
    assert len(models_loaded) == models
    assert results == [ask(model, number) for number in range(THREADS)]
