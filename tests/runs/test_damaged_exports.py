"""An export whose files are replaced, damaged or linked either answers rightly or is refused."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import fieldmark
from tests.standins import TOPICS
from tests.test_export_1 import FIXTURES as EXPORT_1


@pytest.fixture(scope="module")
def exports(faq_run, trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    new = {"faq": fieldmark.export(faq_run, folder / "faq"), "qa": fieldmark.export(trained, folder / "qa")}
    return new | {f"old {kind}": EXPORT_1 / kind for kind in ("faq", "qa")}


@pytest.fixture(params=["faq", "qa", "old faq", "old qa"])
def export(request, exports):
    return shutil.copytree(exports[request.param], Path("export"))


def answer(model):
    return model.ask(TOPICS[0]) if hasattr(model, "ask") else model.rank(TOPICS[0], TOPICS[1:3])


def weights_of(export):
    return min(export.glob("*/model.weights"))


def test_zeroed_encoder_weights(export):
    weights_of(export).write_bytes(bytes(weights_of(export).stat().st_size))
    with pytest.raises(fieldmark.InputError, match="is damaged"):
        fieldmark.load(export)


@pytest.mark.parametrize("part", ["matrix", "keys", "features", "vectors.train"])
def test_zeroed_arrays(exports, part):
    damaged = 0
    for name, source in exports.items():
        export = shutil.copytree(source, Path(name))
        for path in export.glob("model/*.safetensors"):
            arrays = load_file(path)
            if zeros := {key: np.zeros_like(array) for key, array in arrays.items() if key.endswith(part)}:
                zeros |= {key: 0 * array for key, array in arrays.items() if part == "features" and "logit" in key}
                save_file(arrays | zeros, path)
                damaged += 1
                with pytest.raises(fieldmark.InputError, match="is damaged"):
                    fieldmark.load(export)
    assert damaged


def test_one_changed_byte_of_the_weights(exports):
    weights = weights_of(shutil.copytree(exports["faq"], Path("export")))
    content = bytearray(weights.read_bytes())
    content[len(content) // 2] ^= 1
    weights.write_bytes(content)
    with pytest.raises(fieldmark.InputError, match=r"model\.weights is not as it was written"):
        fieldmark.load("export")


@pytest.mark.parametrize(("kind", "split"), [("faq", "rows"), ("qa", "train")])
def test_missing_rows(kind, split):
    path = shutil.copytree(EXPORT_1 / kind, Path("export")) / "model/rows.json"
    rows = json.loads(path.read_text())
    path.write_text(json.dumps(rows | {split: rows[split][1:]}))
    with pytest.raises(fieldmark.InputError, match="is damaged"):
        fieldmark.load("export")


def test_files_that_are_links_into_a_store(export):
    expected = answer(fieldmark.load(export))
    Path("store").mkdir()
    for number, path in enumerate([path for path in export.rglob("*") if path.is_file()]):
        path.symlink_to(path.rename(f"store/{number}").resolve())
    (export / "model").symlink_to((export / "model").rename("store/model").resolve())
    model = fieldmark.load(export)
    assert answer(model) == expected
    model.save("copy")
    assert answer(fieldmark.load("copy")) == expected


def test_an_export_takes_no_lessons_from_the_one_that_it_was_copied_over(exports, faq_run):
    model = fieldmark.load(shutil.copytree(exports["faq"], "served"))
    model.teach([("swan dusk", "A new answer.")])
    model.save()
    shutil.copytree(fieldmark.export(faq_run, "new"), "served", dirs_exist_ok=True)
    with pytest.raises(fieldmark.InputError, match="lessons of another export"):
        fieldmark.load("served")


def test_saving_after_a_change_of_working_folder(exports, monkeypatch):
    model = fieldmark.load(shutil.copytree(exports["faq"], "export"))
    model.teach([("swan dusk", "A new answer.")])
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    model.save()
    model.save("copy")
    for saved in ("../export", "copy"):
        assert fieldmark.load(saved).ask("swan dusk")["answer"] == "A new answer."


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["export", "run"])
def test_a_loaded_model_outlives_its_files(cli, tiny_faq, faq_run, encoder, kind):
    """A copy over a file first empties it, which kills a process that has the file mapped."""
    own = shutil.copytree(encoder, Path("files/encoder"))
    cli("run", *tiny_faq, f"encoder.name={own}", f"data.train={faq_run.with_name('train.csv')}", "--out", "files/run")
    fieldmark.export("files/run", "files/export")
    program = f"""
import pathlib, fieldmark
model = fieldmark.load("files/{kind}")
before = model.ask("swan dusk")
for path in pathlib.Path("files").rglob("*"):
    if path.is_file():
        path.write_bytes(b"")
assert model.ask("swan dusk") == before
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=300).returncode == 0
