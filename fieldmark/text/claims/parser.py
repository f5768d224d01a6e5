"""Captions to sentences and their claims, by spaCy's dependency parser."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from fieldmark.io.caption_files.rows import checked_caption
from fieldmark.io.errors import InputError
from fieldmark.text.claims.claim import Sentence
from fieldmark.text.claims.reading import Reading
from fieldmark.text.tagger import check_tagger

LONGEST_SENTENCE = 80  # tokens; a longer one is cut


def check_parser(tagger: str) -> None:
    if tagger == "lexicon":
        raise InputError("A verifier needs a parser, which the tagger 'lexicon' lacks. Use en_core_web_sm.")
    check_tagger(tagger)


def parse(captions: Sequence[str], tagger: str = "en_core_web_sm") -> list[list[Sentence]]:
    """Each caption's sentences. A line break ends one, as a full stop does."""
    for caption in captions:
        checked_caption(caption)
    lines = [(place, line) for place, caption in enumerate(captions) for line in re.finditer(r"\S(.*\S)?", caption)]
    pipeline = _pipeline(tagger)
    documents = pipeline.pipe(_in_sentences(pipeline.make_doc(_plain_case(line[0]))) for _, line in lines)
    parsed: list[list[Sentence]] = [[] for _ in captions]
    subjects: dict[int, Any] = {}  # each caption's latest subject, which a pronoun may stand for
    for (place, line), document in zip(lines, documents, strict=True):
        for words in document.sents:
            if any(word.is_alpha for word in words):
                reading = Reading(words, captions[place], line.start(), subjects.get(place))
                parsed[place].append(reading.sentence())
                subjects[place] = reading.topic
    return parsed


def _plain_case(line: str) -> str:
    """The tagger takes most words in CAPITALS or Title Case for names."""
    words = re.findall(r"[^\W\d_]{4,}", line)
    shouted = sum(word[0].isupper() for word in words) > 0.7 * len(words)
    return line.lower() if shouted and len(line.lower()) == len(line) else line


def _in_sentences(document: Any) -> Any:
    """Mark sentences by punctuation. spaCy's parser would cut a verbless caption in two."""
    from spacy.pipeline import Sentencizer

    for words in list(Sentencizer()(document).sents):
        for start in range(words.start, words.end, LONGEST_SENTENCE):
            document[start].is_sent_start = True
    return document


@cache
def _pipeline(tagger: str) -> Any:
    check_parser(tagger)

    import spacy

    return spacy.load(tagger, exclude=["senter", "ner"])
