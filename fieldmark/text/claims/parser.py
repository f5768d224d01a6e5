"""Captions to sentences and their claims. Prose goes through spaCy's dependency parser."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

from fieldmark.io.caption_files.rows import checked_caption
from fieldmark.io.errors import InputError
from fieldmark.text.claims.claim import Sentence, Span
from fieldmark.text.claims.fragments import read_tag, read_title, unread
from fieldmark.text.claims.reading import Context, Reading
from fieldmark.text.claims.styles import Style, has_capitals, stretches
from fieldmark.text.language import is_english
from fieldmark.text.tagger import check_tagger

LONGEST_SENTENCE = 80  # tokens; a longer one is cut


def check_parser(tagger: str) -> None:
    if tagger == "lexicon":
        raise InputError("A verifier needs a parser, which the tagger 'lexicon' lacks. Use en_core_web_sm.")
    check_tagger(tagger)


def parse(captions: Sequence[str], tagger: str = "en_core_web_sm") -> list[list[Sentence]]:
    """Each caption's sentences. A line break ends one, as a full stop does. A tag or a title counts as one."""
    found = [list(_stretches(checked_caption(caption))) for caption in captions]
    pipeline = _pipeline(tagger)
    prose = (
        caption[slice(*span)]
        for caption, own in zip(captions, found, strict=True)
        for style, span in own
        if style == "sentences"
    )
    documents = pipeline.pipe(_in_sentences(pipeline.make_doc(_plain_case(text))) for text in prose)

    def sentences(caption: str, own: list[tuple[Style, Span]]) -> Iterator[Sentence]:
        context = Context()
        for style, span in own:
            if style == "sentences":
                spoken = (words for words in next(documents).sents if any(word.is_alpha for word in words))
                yield from (Reading(words, caption, span[0], context).sentence() for words in spoken)
            elif style == "title":
                yield read_title(caption, span, partial(_tags, pipeline))
            else:
                yield (read_tag if style == "tag" else unread)(caption, span)

    return [list(sentences(caption, own)) for caption, own in zip(captions, found, strict=True)]


def _stretches(caption: str) -> Iterator[tuple[Style, Span]]:
    """A line in another language is not read."""
    for line in re.finditer(r"\S(.*\S)?", caption):
        if not is_english(line[0]):
            yield "aside", line.span()
            continue
        for style, (start, end) in stretches(line[0]):
            yield style, (line.start() + start, line.start() + end)


def _plain_case(line: str) -> str:
    """The tagger takes most words in CAPITALS or Title Case for names."""
    return line.lower() if has_capitals(line) and len(line.lower()) == len(line) else line


def _in_sentences(document: Any) -> Any:
    """Mark sentences by punctuation. spaCy's parser would cut a verbless caption in two."""
    from spacy.pipeline import Sentencizer

    for words in list(Sentencizer()(document).sents):
        for start in range(words.start, words.end, LONGEST_SENTENCE):
            document[start].is_sent_start = True
    return document


def _tags(pipeline: Any, words: list[str]) -> list[str]:
    from spacy.tokens import Doc

    return [token.tag_ for token in pipeline(Doc(pipeline.vocab, ["the", *words]))[1:]]


@cache
def _pipeline(tagger: str) -> Any:
    check_parser(tagger)

    import spacy

    return spacy.load(tagger, exclude=["senter", "ner"])
