import textwrap

import pytest

from handoff_trace.runtime.proxy.javascript import Frame, acting_frames

SOURCE = """\
async function ask(content) {
  return post({ system: "You are brief and exact.", content });
}
async function plan(job) {
  return ask(`
Plan this job: ${job}`);
}
const review = (text) => ask(text);
async function agent(
  question,
) {
  return post({ content: question });
}
async function main() {
  await agent("Is the ferry running?");
  await Promise.all(jobs.map((job) => agent(job)));
}
graph.addNode("critic", async (state) => {
  return ask(`Find the faults in ${state.draft}`);
});
"""


@pytest.mark.parametrize(
    ("stack", "prompt", "step"),
    [
        ([("ask", 2, 1), ("plan", 5, 4), ("", 21, 0)], "You are brief and exact. Plan this job: dig", "plan"),
        ([("ask", 2, 1), ("review", 8, 8)], "A draft", "review"),
        ([("ask", 2, 1), ("", 21, 0)], "A draft", "ask"),
        ([("agent", 12, 9), ("main", 15, 14)], "Is the ferry running?", "agent"),
        ([("agent", 12, 9), ("", 16, 16), ("main", 16, 14)], "Dig", "agent"),
        ([("ask", 2, 1), ("", 19, 18)], "Find the faults in this", "critic"),
    ],
)
def test_a_helper_that_several_functions_call_is_looked_through(tmp_path, stack, prompt, step):
    (path := tmp_path / "app.js").write_text(textwrap.dedent(SOURCE))
    assert acting_frames([Frame(name, str(path), line, first) for name, line, first in stack], prompt)[0].name == step


def test_without_the_source_the_innermost_function_is_the_step():
    frames = [Frame("ask", "[eval]", 2, 1), Frame("plan", "/gone/app.js", 5, 4)]
    assert acting_frames(frames, "Plan this job") == frames
