"""spaCy's English pipelines, by name."""

from functools import cache
from importlib.util import find_spec
from typing import Any, Literal, get_args

from fieldmark.io.errors import InputError, suggest

Tagger = Literal["en_core_web_sm", "en_core_web_md", "en_core_web_lg", "lexicon"]  # `lexicon`: word lists alone


def check_tagger(name: str) -> None:
    """Check the name without importing spaCy. Only listed names pass, since loading imports a package of that name."""
    if name not in get_args(Tagger):
        raise InputError(f"Unknown tagger '{name}'. {suggest(name, get_args(Tagger))}")
    if name != "lexicon" and not find_spec(name):
        raise InputError(f"spaCy's model is not installed. Get it with: python -m spacy download {name}")


@cache
def load_tagger(name: str) -> Any:
    check_tagger(name)

    import spacy

    return spacy.load(name, exclude=["parser", "senter", "ner", "lemmatizer"])


def tag(name: str, sentences: list[list[str]]) -> list[list[str]]:
    """The Penn Treebank tag of each word."""
    if not sentences:
        return []
    pipeline = load_tagger(name)

    from spacy.tokens import Doc

    documents = pipeline.pipe((Doc(pipeline.vocab, words) for words in sentences), batch_size=64)
    return [[token.tag_ for token in document] for document in documents]
