import sys

import pytest

import handoff_trace as ht
from handoff_runners.measures import measures_of
from handoff_trace.results import reader
from handoff_trace.results.analysing import Analyser
from handoff_trace.results.reader import Results
from handoff_trace.results.usage import Price, Usage, cost
from handoff_trace.spans import keys
from handoff_trace.store import traces
from tests.results.recorded import figures, task
from tests.store.samples import span, write


@pytest.fixture
def earlier(monkeypatch):
    """By each trace's name, the names of the earlier turns that it was last analysed with."""
    given, analyse = {}, Analyser.analyse

    def watched(self, trace, turns):
        given[trace.root.name] = "".join(turn.root.name for turn in turns)
        return analyse(self, trace, turns)

    monkeypatch.setattr(Analyser, "analyse", watched)
    monkeypatch.setattr(traces, "PAGE_SPANS", 10)
    return given


def turn(number, name, conversation, **fields):
    attributes = {keys.KIND: "step", keys.CONVERSATION: conversation}
    return span(number, **{"trace": number, "name": name, "parent_id": None, "attributes": attributes} | fields)


TURNS = {"a": "", "X": "", "b": "a", "c": "ab", "Y": "X", "d": "abc", "e": "bcd"}


@pytest.fixture
def chats(store):
    write(store, [turn(number, name, str(name.isupper())) for number, name in enumerate(TURNS)])
    return Results(store).runs()[0]


@pytest.mark.parametrize(
    "ask",
    [
        lambda results, run: results.summary(run),
        lambda results, run: list(results.analyses(run)),
        lambda results, run: list(results.scan(run, backwards=True)),
    ],
)
def test_a_trace_is_analysed_with_the_latest_turns_of_its_conversation(store, chats, earlier, ask):
    ask(Results(store), chats)
    assert earlier == TURNS


def test_one_trace_gets_its_earlier_turns_from_the_cache(store, chats, earlier):
    last = Results(store).summary(chats).trace_ids[-1]
    earlier.clear()
    Results(store).analysis(chats, last)
    assert earlier == {"e": "bcd"}


def test_a_turn_that_grows_has_the_later_turns_analysed_again(store, chats, earlier):
    Results(store).summary(chats)
    earlier.clear()
    write(store, [turn(20, "more", "True", trace=1)])
    Results(store).summary(chats)
    assert earlier == {"X": "", "Y": "X"}


def test_a_scan_takes_the_traces_beyond_one_in_either_direction(store, chats):
    results = Results(store)
    third = results.summary(chats).trace_ids[2]
    names = [[a.trace.root.name for a in results.scan(chats, beyond=third, backwards=b)] for b in (False, True)]
    assert names == [list("cYde"), list("Xa")]


@pytest.mark.parametrize("helper", [sys.executable, "false"])
def test_helpers_change_no_figure_even_if_they_fail(store, monkeypatch, helper):
    with ht.run("r"):
        for number in range(12):
            task(str(number), number % 2)
    monkeypatch.setattr(traces, "PAGE_SPANS", 10)
    (run,) = Results(store).runs()
    alone = Results(store).summary(run)
    monkeypatch.setattr(reader, "LARGE_RUN", 0)
    monkeypatch.setattr(sys, "executable", helper)
    # With measures, the pages above do not serve.
    assert figures(Results(store, measure=measures_of).summary(run)) == figures(alone)


def test_half_a_surrogate_pair_does_not_stop_a_summary(store):
    attributes = {keys.KIND: "step", keys.INPUT: '["\\ud800"]', keys.type_key(keys.INPUT): "json"}
    write(store, [span(0, attributes=attributes)])
    run = Results(store).runs()[0]
    assert [len(Results(store).summary(run).outcomes[0].input) > 0 for _ in range(2)] == [True, True]


@pytest.mark.parametrize(("cached_price", "total"), [(None, 3.0), (0.5, 1.8)])
def test_cached_input_tokens_have_a_price_of_their_own(cached_price, total):
    usage = Usage(1, 1_000_000, 100_000, cached_tokens=800_000)
    assert cost({"m": usage}, {"m": Price(2, 10, cached_price)}) == pytest.approx(total)


@pytest.mark.parametrize(
    ("given", "shown"), [('{"ticket": "It broke."}', "It broke."), ('{"a": "It", "b": 1}', '{"a": "It", "b": 1}')]
)
def test_an_input_with_one_argument_is_listed_as_its_text(store, given, shown):
    write(store, [span(0, attributes={keys.KIND: "step", keys.INPUT: given, keys.type_key(keys.INPUT): "json"})])
    assert Results(store).summary(Results(store).runs()[0]).outcomes[0].input == shown
