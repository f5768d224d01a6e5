"""What a run's test leaves in its folder, for `rate`, `compare` and the user."""

import json
from collections.abc import Sequence
from pathlib import Path

import yaml

from datamodules.io.files import digest, write_json, write_text
from datamodules.io.photos import photo_key
from datamodules.text.lexicon import Lexicon
from lightning_modules.explain.evaluation.judge import is_right
from lightning_modules.explain.evaluation.photo_results import BY_MODEL, PhotoResult, in_content_order
from lightning_modules.explain.settings import SelectionMethod


def write_predictions(path: Path, results: Sequence[PhotoResult]) -> None:
    """Each photo's explanation, with its true class and the phrases that each method chose."""
    lines = []
    for result in results:
        methods = {method: [phrase.text for phrase in own.phrases] for method, own in result.sentences.items()}
        source = {"image": result.explanation["image"], "true_class": result.example.label}
        lines.append(json.dumps({**source, **result.explanation, "methods": methods}) + "\n")
    write_text(path, "".join(lines))


def write_per_example(path: Path, results: Sequence[PhotoResult], method: SelectionMethod) -> None:
    """Of the photos that people described, or if there are none, of those that a model did."""
    by_model = not any(result.example.captions and not result.example.model_labelled for result in results)
    results = [result for result in in_content_order(results) if result.example.model_labelled == by_model]
    values = [float(is_right(result.sentences[method].strict)) for result in results]
    data = digest([(photo_key(result.example.photo), result.example.captions) for result in results])
    write_json(path, {"metric": f"test/{BY_MODEL if by_model else ''}strict_cs", "data": data, "values": values})


def write_lexicon(path: Path, lexicon: Lexicon) -> None:
    """In the form that `data.lexicon` takes."""
    entries = lexicon.model_dump(exclude={"subject"})
    write_text(path, yaml.safe_dump(entries, default_flow_style=None, allow_unicode=True, sort_keys=False))
