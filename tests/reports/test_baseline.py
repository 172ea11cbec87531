import json

import pytest

import handoff_trace as ht
from handoff_trace.record.recorder import end_recordings
from tests.reports.recorded import PLAN


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(*, keep=50, struck=10, right=20, tasks=range(20), consumer="writer", name="app", intended=False):
    with ht.run(name):
        for number in tasks:
            with ht.task(f"T{number}", input="report", expected={"cause": ["flag"]}):
                seen = PLAN[:keep] if number < struck else PLAN
                ht.handoff(
                    PLAN, lambda _, s=seen: s, producer="planner", consumer=consumer, key="plan", intended=intended
                )
                ht.score("cause", number < right)
    end_recordings()


def gate(cli, *options, **changes):
    record()
    assert cli("check", "--save-baseline", "known.json").exit_code == 0
    record(**changes)
    return cli("check", "--baseline", "known.json", *options)


@pytest.mark.parametrize(
    ("changes", "status", "said"),
    [
        ({}, 0, "No worse than the baseline: 1 known"),
        ({"name": "renamed"}, 0, "1 known"),
        ({"struck": 0}, 0, "✓ fixed (truncated) planner → writer: plan"),
        ({"keep": 41}, 0, "1 known"),
        ({"keep": 40}, 1, "keeps 37% (was 47%)"),
        ({"struck": 13}, 0, "1 known"),
        ({"struck": 14}, 1, "strikes 70% (was 50%) of the traces"),
        ({"consumer": "critic"}, 0, "1 known"),
        ({"consumer": "critic", "keep": 30}, 1, "1 new, 1 no longer observed"),
        ({"intended": True}, 0, "1 no longer observed"),
        ({"consumer": "critic", "intended": True}, 0, "1 no longer observed"),
        ({"right": 19}, 0, "95% of fields right on 20 shared tasks"),
        ({"right": 18}, 1, "Worse: T18, T19."),
        ({"tasks": range(5, 30)}, 0, "5 of the baseline's 20 tasks are not graded"),
    ],
)
def test_the_gate_fails_only_on_what_is_new_or_worse(cli, changes, status, said):
    result = gate(cli, **changes)
    assert (result.exit_code, said in result.stdout) == (status, True), result.stdout


def test_the_limits_can_be_set(cli, tmp_path):
    limits = "keeps_less = 60\nstrikes_more = 60\naccuracy_falls = 30"
    (tmp_path / "pyproject.toml").write_text(f"[tool.handoff-trace.baseline]\n{limits}")
    assert gate(cli, keep=30, struck=20, right=15).exit_code == 0


def test_a_fall_in_accuracy_fails_although_the_loss_is_accepted(cli, tmp_path):
    (tmp_path / "pyproject.toml").write_text('[[tool.handoff-trace.accept]]\nkey = "plan"')
    assert gate(cli, keep=25, right=0).exit_code == 1


def test_json_says_how_each_loss_stands(cli):
    report = json.loads(gate(cli, "--json", keep=30).stdout)["baseline"]
    assert (report["failed"], [loss["standing"] for loss in report["losses"]]) == (True, ["worse"])


def test_the_file_holds_no_payload_and_is_the_same_for_the_same_results(cli, tmp_path):
    saved = []
    for _ in range(2):
        record()
        cli("check", "--save-baseline", "ci/known.json")
        saved.append((tmp_path / "ci/known.json").read_text(encoding="utf-8"))
    assert saved[0] == saved[1]
    assert not [word for word in ("report", "pool", "flag", ".py") if word in saved[0]]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_saved_again_on_windows_reads_the_same(cli, tmp_path, encoding):
    gate(cli)
    path = tmp_path / "known.json"
    path.write_text(path.read_text(encoding="utf-8"), encoding=encoding, newline="\r\n")
    assert cli("check", "--baseline", path).exit_code == 0


@pytest.mark.parametrize("content", [None, "<<<<<<< HEAD", "[]", '{"handoff_trace_baseline": 2, "runs": {}}'])
def test_a_missing_or_broken_baseline_is_bad_input_and_not_a_loss(cli, tmp_path, content):
    record()
    if content:
        (tmp_path / "known.json").write_text(content)
    result = cli("check", "--baseline", "known.json")
    assert (result.exit_code, "--save-baseline" in result.stderr) == (2, True)


def test_saving_does_not_replace_a_file_that_is_no_baseline(cli, tmp_path):
    record()
    (tmp_path / "tasks.json").write_text("[1]")
    assert cli("check", "--save-baseline", "tasks.json").exit_code == 2
    assert (tmp_path / "tasks.json").read_text() == "[1]"
