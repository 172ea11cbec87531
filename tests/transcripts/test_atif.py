import json

import pytest

from handoff_trace.results.usage import Usage
from tests.transcripts.writing import imported, prompt, usage

REQUEST = "Add a discount column to the orders table. Never edit the existing files under db/migrations."


def trajectory(name, *steps, **fields):
    return {"schema_version": "ATIF-v1.7", "agent": {"name": name}, "steps": list(steps)} | fields


def agent(text, *results, **fields):
    calls = [{"tool_call_id": f"c{n}", "function_name": "run", "arguments": {"n": n}} for n in range(len(results))]
    metrics = {"prompt_tokens": 100, "completion_tokens": 10, "cached_tokens": 60}
    observation = {"results": [result for result in results if result]}
    step = {"source": "agent", "message": text, "tool_calls": calls, "observation": observation, "metrics": metrics}
    return step | fields


def save(path, document):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(document, indent=2))
    return path


USER = {"source": "user", "message": REQUEST}


def test_one_observation_may_answer_several_calls(store, tmp_path):
    steps = USER, agent("Looking.", {"content": "There are two migrations in that folder."}, None), agent("Done.")
    (analysis,) = imported(store, save(tmp_path / "t.json", trajectory("coder", *steps)))
    assert usage([analysis]) == Usage(2, 200, 20, 120)
    assert prompt(analysis.trace.calls[1])[2] == ("tool", "There are two migrations in that folder.")
    assert analysis.findings == []


def test_a_compaction_replaces_the_history(store, tmp_path):
    compaction = {
        "source": "system",
        "message": "Context compaction performed.",
        "observation": {"results": [{"content": "The user wants a discount column added to the orders table."}]},
        "extra": {"context_management": {"type": "compaction", "boundary": "replace"}},
    }
    steps = USER, agent("Looking.", {"content": "001.sql"}), compaction, agent("Editing 001.sql.")
    (analysis,) = imported(store, save(tmp_path / "t.json", trajectory("coder", *steps)))
    assert ["Never edit" in finding.lost for finding in analysis.findings if finding.kind == "omitted"] == [True]


@pytest.mark.parametrize("reference", [{"trajectory_id": "kid"}, {"trajectory_path": "sub/../a.json"}])
def test_a_sub_agent_is_embedded_or_in_a_file_beside_its_parents(store, tmp_path, reference):
    copied = agent("Looking.", is_copied_context=True)
    child = trajectory("reader", USER, copied, USER, agent("Two files."), trajectory_id="kid")
    asks = agent("Asking.", {"source_call_id": "c0", "content": "Two files.", "subagent_trajectory_ref": [reference]})
    embedded = [child] if "trajectory_id" in reference else []
    save(tmp_path / "p" / "b.json", trajectory("coder", USER, asks, agent("Done."), subagent_trajectories=embedded))
    if not embedded:
        save(tmp_path / "p" / "a.json", child)
    (analysis,) = imported(store, tmp_path / "p")
    assert [step.name for step in analysis.trace.steps] == ["coder", "reader"]
    assert usage([analysis]).llm_calls == 3
