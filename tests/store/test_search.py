import pytest

from handoff_trace.store.search import search
from tests.viewer.samples import Script


@pytest.mark.parametrize("text", ["plain", 'a "quoted" word', "C:\\temp", "50%_off", "'; DROP", "ÉCLAIR 錨", "a.*b("])
def test_a_text_is_found_as_it_is_typed_in_text_structure_and_prompts(store, text):
    with Script(store, "run") as run, run.task("ticket"):
        run.step("bare", f"before {text} after")
        run.step("nested", {"deep": [f"before {text} after"]})
        run.call(f"before {text} after", "reply")
        run.step("other", "before a-b( after")
    hits = search(store, run.id, text.lower() if text.isascii() else text, 10)
    assert {hit.span_name for hit in hits} == {"bare", "nested", "chat scripted"}
    assert {(hit.trace_name, hit.before, hit.match, hit.after) for hit in hits} == {
        ("ticket", "before ", text, " after")
    }


def test_attribute_names_do_not_match_and_the_limit_holds(store):
    with Script(store, "run") as run, run.task("ticket"):
        for _ in range(5):
            run.step("reader", "some words")
    assert search(store, run.id, "handoff.input", 10) == []
    assert len(search(store, run.id, "words", 3)) == 3
