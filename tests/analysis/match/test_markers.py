import pytest

from handoff_trace.analysis.match.cuts import telling_marker


@pytest.mark.parametrize(
    "text",
    [
        "ok\n\n... [40 lines truncated] ...\n\nfailed",
        "if len(p…512 tokens truncated….Lines()",
        "a\n[... omitted 40 of 90 lines ...]\nb",
        "a.py\n(Results are truncated. Consider using a more specific path.)",
        "the refu[truncated]",
        "the refund ... (truncated)\nQuestion: why?",
        '{"page": "the refu... [truncated]"}',
        "a\n..._This content has been truncated to stay below 20000 characters_...\nb",
    ],
)
def test_a_marker_that_a_harness_writes_tells_of_a_cut(text):
    assert telling_marker(text)


@pytest.mark.parametrize(
    "text",
    [
        'if strings.HasPrefix(trimmed, "# ") {',
        "data := Serialize(truncated)\nreturn data",
        'return text[:n] + "... [truncated]"\n',
        "**Truncated names** are hard to read.",
        "Long output ends in `[truncated]`.",
        "// The id (truncated to 8 characters) names the branch.",
    ],
)
def test_code_and_prose_that_speak_of_cuts_do_not(text):
    assert telling_marker(text) is None
