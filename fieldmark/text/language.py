"""What a caption quotes, and whether the rest is in English, which is all that the parser and the verifiers read."""

import re

MARGIN = 15.0  # of log-likelihood, by which another language must lead. Many short English texts lean a little to one
PER_LETTER = 0.5  # the same in a long text. A list of English words leans a little further with each
COMMON, HEAD_START = ("de", "es", "fr", "pt"), 10.0  # short English texts lean mostly to rarer ones
QUOTE = re.compile(r"[\"“„«][^\"“”«»]+[\"”“»]|(?<!\w)['‘]\w(?:[^'’]|['’]\w)*['’](?!\w)")


def unquoted(text: str) -> str:
    return text[1:-1] if QUOTE.fullmatch(text) else text


def is_english(text: str) -> bool:
    """Quoted words do not count, unless they are all that there is."""
    import py3langid

    words = re.findall(r"[^\W\d_]+", QUOTE.sub(" ", text)) or re.findall(r"[^\W\d_]+", text)
    if not words:
        return True
    if sum(letter >= "\u0370" for word in words for letter in word) > sum(map(len, words)) / 2:  # no Latin script
        return False
    plain = f" {' '.join(dict.fromkeys(word.lower() for word in words))} "
    likelihoods = dict(py3langid.rank(plain))
    lead = max(likelihoods[code] + HEAD_START * (code in COMMON) for code in likelihoods) - likelihoods["en"]
    return lead < max(MARGIN, PER_LETTER * len(plain))
