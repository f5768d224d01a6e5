from collections import Counter
from pathlib import Path

import pytest

from fieldmark.datamodules import QADataModule
from fieldmark.evidence.review import read_reviewed
from fieldmark.io.errors import InputError
from fieldmark.qa.pairs import Pair, parse_correction, read_pairs
from fieldmark.runs.config.compose import compose
from fieldmark.runs.config.plan import plan
from tests.standins import qa_rows, write_csv


def loaded(path, **options):
    data = QADataModule(path, **options)
    data.setup("fit")
    return data


def test_splits_are_cut_by_question_whatever_the_seed_or_order():
    rows = qa_rows()
    one, other = loaded(write_csv(Path("a.csv"), rows)), loaded(write_csv(Path("b.csv"), rows[::-1]), seed=5)
    questions = [{pair.question for pair in pairs} for pairs in one.splits.values()]
    assert [len(split) for split in questions] == [42, 9, 9]
    assert len(set.union(*questions)) == 60
    assert len(one.pairs) == len(rows)
    assert one.provenance() == other.provenance()


@pytest.mark.parametrize("most", [2, 3, 4])
def test_max_candidates_thins_only_training_and_ignores_row_order(most):
    rows = qa_rows()
    whole = loaded(write_csv(Path("a.csv"), rows))
    thin, turned = (loaded(write_csv(Path("b.csv"), own), max_candidates=most) for own in (rows, rows[::-1]))
    assert thin.provenance() == turned.provenance()
    assert [thin.splits[name] for name in ("dev", "test")] == [whole.splits[name] for name in ("dev", "test")]
    for question, size in Counter(pair.question for pair in whole.splits["train"]).items():
        labels = [pair.label for pair in thin.splits["train"] if pair.question == question]
        assert (len(labels), sum(labels)) == (min(size, most), 1)


def test_too_few_questions():
    with pytest.raises(InputError, match="2 questions with both"):
        loaded(write_csv(Path("a.csv"), qa_rows(2)))


def test_a_small_file_of_mostly_unanswered_questions_can_be_split():
    unanswered = [[question, answer, 0] for question, answer, _ in qa_rows(20, seed=1)]
    data = loaded(write_csv(Path("a.csv"), qa_rows(3) + unanswered))
    assert [sum(pair.label for pair in pairs) for pairs in data.splits.values()] == [1, 1, 1]


def test_flips_are_seeded_and_stay_in_train(table):
    clean, noisy = loaded(table), loaded(table, flip=0.1)
    changed = [i for i, pair in enumerate(clean.pairs) if pair.label != noisy.pairs[i].label]
    assert changed == noisy.flipped == loaded(table, flip=0.1).flipped != loaded(table, flip=0.1, seed=1).flipped
    assert len(changed) == round(0.1 * len(clean.splits["train"]))


def test_an_epoch_holds_each_training_row_once(table):
    data = loaded(table, list_size=2, batch_size=1)
    batches = [batch.ids.tolist() for batch in data.train_dataloader()]
    assert max(map(len, batches)) == 2
    assert sorted(i for batch in batches for i in batch) == list(data.ids["train"])


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([["x", "y", 1]], "line 2: this pair is not in the training file"),
        ([["q", "a", "maybe"]], "line 2: corrected_label 'maybe'"),
        ([["q", "a", 0], ["q", "a", 1]], "line 3: the same pair"),
        ([["q", "a", ""]], "holds no corrections"),
    ],
)
def test_a_bad_review_is_refused(lines, cause):
    pairs = read_pairs(write_csv(Path("qa.csv"), [["q", "a", 1], ["q", "b", 0]]))
    with pytest.raises(InputError, match=cause):
        read_reviewed(
            write_csv(Path("sheet.csv"), lines, ("question", "answer", "corrected_label")),
            pairs,
            Pair,
            parse_correction,
        )


def test_only_known_files_count_as_public(table):
    assert loaded(Path(compose("demo")["data"]["train"])).is_public
    assert not loaded(table).is_public


@pytest.mark.parametrize(
    ("experiment", "counts"),
    [
        ("qa/wikiqa", [(873, 8672), (126, 1130), (243, 2351)]),
        ("qa/trecqa_quick", [(1229, 53417), (65, 1117), (68, 1442)]),
    ],
)
def test_real_counts(real_data, monkeypatch, experiment, counts):
    monkeypatch.setenv("FIELDMARK_DATA", str(real_data))
    splits = QADataModule(**plan(compose(experiment))[0].data).provenance()["data"]
    assert [(split["questions"], split["pairs"]) for split in splits.values()] == counts
