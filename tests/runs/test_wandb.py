"""Offline runs, read back from their logs. test_wandb_online.py has the rest."""

import json
import struct
from pathlib import Path

import pytest
from wandb.proto.wandb_internal_pb2 import Record

from fieldmark.cli.main import main
from tests.standins import qa_rows

BLOCK = 32 * 1024


def read_back(run):
    """The records of a run's one offline log, by kind. The file is a LevelDB log after a 7-byte header."""
    (path,) = Path(run).glob("wandb/offline-run-*/*.wandb")
    data, at, pending, records = path.read_bytes(), 7, b"", {}
    while at + 7 <= len(data):
        if BLOCK - at % BLOCK < 7:
            at += BLOCK - at % BLOCK
            continue
        _, length, part = struct.unpack_from("<IHB", data, at)
        pending, at = pending + data[at + 7 : at + 7 + length], at + 7 + length
        if part in (1, 4):  # whole, or last
            record, pending = Record.FromString(pending), b""
            kind = record.WhichOneof("record_type")
            records.setdefault(kind, []).append(getattr(record, kind))
    return records


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def uploads(run):
    return b"".join(path.read_bytes() for path in Path(run, "wandb").rglob("*") if path.is_file())


@pytest.fixture(scope="module")
def logged(tiny, tmp_path_factory):
    out = tmp_path_factory.mktemp("logged")
    options = ["wandb.project=birds", "wandb.entity=lab", "wandb.tags=[a]", "wandb.upload_data=true"]
    main(["run", *tiny, "wandb.mode=offline", *options, "--out", str(out)])
    return out


def test_one_run_gets_config_curves_metrics_and_evidence(logged, metrics):
    records = read_back(logged)
    run = records["run"][0]
    assert (run.project, run.entity, list(run.tags)) == ("birds", "lab", ["a"])
    assert values(run.config.update)["model.cells"] == 4
    history = [values(record.item) for record in records["history"]]
    assert [row["qa/step"] for row in history if "qa/dev/map" in row] == [5, 11, 17, 23]
    assert ("qa/*", "qa/step") in [(metric.glob_name, metric.step_metric) for metric in records["metric"]]
    summary = {key: value for record in records["summary"] for key, value in values(record.update).items()}
    assert metrics(logged).items() <= summary.items()
    (table,) = logged.glob("wandb/offline-run-*/files/media/table/tables/predictions*")
    predictions = json.loads(table.read_text())
    assert (predictions["columns"][-1], len(predictions["data"])) == ("evidence", 9)


@pytest.mark.slow
def test_without_a_login_it_goes_offline_and_keeps_the_users_rows(command, tiny, logged):
    result = command("run", *tiny, "wandb.mode=auto", "--out", "run")
    assert result.code == 0
    assert "wandb sync run/wandb/offline-run-*" in result.err
    questions = {row[0].encode() for row in qa_rows()}
    assert any(question in uploads(logged) for question in questions)
    assert not any(question in uploads("run") for question in questions)


def test_off_means_off(trained):
    assert not (trained / "wandb").exists()


@pytest.mark.parametrize(("run", "gallery"), [("explained", "explanations_side_by_side"), ("checked", "foils_caught")])
@pytest.mark.slow
def test_galleries_are_tables_of_pictures(request, run, gallery):
    folder = request.getfixturevalue(run)
    logged = {key.split(".")[0] for record in read_back(folder)["history"] for key in values(record.item)}
    assert f"tables/{gallery}" in logged
    assert any(
        entry.path.endswith(".png") for each in read_back(folder)["artifact"] for entry in each.manifest.contents
    )
