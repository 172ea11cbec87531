import json
from pathlib import Path

import jsonschema
import pytest

import handoff_trace as ht
from tests.reports.recorded import HOSTILE, PLAN, record
from tests.services import require

HERE = Path(__file__)


def results_of(cli, *options):
    return json.loads(cli("check", "--sarif", *options).stdout)["runs"][0]["results"]


def test_a_loss_is_an_error_at_its_line_relative_to_the_repository(cli, monkeypatch):
    monkeypatch.chdir(HERE.parent)
    record("run", {"a": [1], "b": [1]}, keep=31)
    (result,) = results_of(cli)
    place = result["locations"][0]["physicalLocation"]
    assert (result["ruleId"], result["level"], cli("check", "--sarif").exit_code) == ("truncated", "error", 1)
    assert place["artifactLocation"]["uri"].endswith("recorded.py")
    assert not place["artifactLocation"]["uri"].startswith(("/", "file:"))
    assert "ht.handoff(" in HERE.with_name("recorded.py").read_text().splitlines()[place["region"]["startLine"] - 1]


def test_a_known_loss_is_marked_unchanged_and_keeps_its_fingerprint(cli, tmp_path):
    record("run", {"a": [1]}, keep=31)
    cli("check", "--save-baseline", tmp_path / "known.json")
    (before,) = results_of(cli)
    record("run", {"a": [1]}, keep=31)
    (after,) = results_of(cli, "--baseline", tmp_path / "known.json")
    assert (after["baselineState"], after["partialFingerprints"]) == ("unchanged", before["partialFingerprints"])


@pytest.mark.parametrize("lossy", [True, False])
def test_the_log_is_valid_sarif(cli, tmp_path, lossy):
    schema = json.loads(Path(require("TEST_SARIF_SCHEMA", "the path of SARIF 2.1.0's JSON schema")).read_bytes())
    with ht.run("run"), ht.task("a"):
        ht.handoff(PLAN, lambda text: text[: 31 if lossy else None], producer=f"{HOSTILE} {{0}}", consumer="b")
        with ht.llm_call({"model": "m", "prompt": "Go on."}) as call:
            call.reply("It began", finish_reason="length" if lossy else "stop")
    cli("check", "--save-baseline", tmp_path / "known.json")
    log = json.loads(cli("check", "--sarif", "--baseline", tmp_path / "known.json").stdout)
    jsonschema.validate(log, schema, format_checker=jsonschema.FormatChecker())
    assert len(log["runs"][0]["results"]) == 2 * lossy
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(log | {"version": "2"}, schema)
