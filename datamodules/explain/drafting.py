"""A lexicon for a new subject, drafted from its captions."""

import re
from collections import Counter
from collections.abc import Sequence

from datamodules.explain.chunker import Chunker
from datamodules.text.english import singular
from datamodules.text.lexicon import Lexicon
from datamodules.text.tagger import Tagger

# In the chunker's letters. Without a tagger a new word is `?`, and its place alone says that it is a part.
PART = re.compile(r"(?<=A)[U?]|[U?](?=R?VD?S*A)")
ADJECTIVE = re.compile(r"A(?=[CSA]{0,8}[NUM])")


def draft_lexicon(base: Lexicon, captions: Sequence[str], tagger: Tagger) -> Lexicon:
    """`base`, with the parts and the adjectives that the captions use more than once."""
    chunker = Chunker(base, tagger)
    sentences = chunker.lettered(captions)

    def new(pattern: re.Pattern[str]) -> list[str]:
        return [
            words[match.start()]
            for words, letters in sentences
            for match in pattern.finditer(letters)
            if words[match.start()] not in chunker.letters
        ]

    parts, adjectives = Counter(map(singular, new(PART))), Counter(new(ADJECTIVE))
    return base.plus(
        {
            "parts": {word: [] for word, count in parts.most_common() if count > max(1, adjectives[word])},
            "attributes": {
                "other": {word: [] for word, count in adjectives.most_common() if count > max(1, parts[word])}
            },
        }
    )
