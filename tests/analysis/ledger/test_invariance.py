"""A verdict rests on behaviour: not on a key's name, a value's language, the spelling of a slice or the route."""

import random
import string
from itertools import islice

import pytest

from tests.analysis.ledger.building import DOCS, FIELDS, OTHER, PLAN, Builder, answers, asks
from tests.integrations.langgraph.programs import chain, schema, trace

# Below this many characters, a part that stands among other words may be there by chance.
SHORTEST = 25


def declared(whole, part, key):
    return Builder().step("a", output=whole).handoff(whole, part, producers=("a",), consumer="b", key=key)


def argument(whole, part, key):
    return Builder().step("a", {}, whole).step("b", {key: part})


def prompt(whole, part, key):
    shown = part if isinstance(part, str) else "\n".join(part)
    return Builder().step("a", {}, whole).step("b", prompts=[f"Use this.\n{shown}\n\nGo."])


def formatter(whole, part, key):
    shown = part if isinstance(part, str) else "\n".join(part)
    built = Builder().step("a", {}, whole).step("format", {key: whole}, f"Use this.\n{shown}\n\nGo.")
    return built.step("b", prompts=[f"Use this.\n{shown}\n\nGo."])


def state(whole, part, key):
    built = Builder().step("a", {}, {key: whole}, state={}).step("c", {key: whole}, {key: part}, state={}, reads=(key,))
    return built.step("b", {key: part}, state={}, reads=(key,))


def tool_result(whole, part, key):
    with (built := Builder()).inside("b", role="agent"):
        built.call("Look.", asks(a={})).tool("a", whole, call_id="a")
        built.call(["Look.", asks(a={}), answers("a", part if isinstance(part, str) else "\n".join(part))])
    return built


ROUTES = [declared, argument, prompt, formatter, state, tool_result]


def losses(built):
    return [(f.kind, f.producer, " ".join(f.lost.split())) for f in built.findings() if f.is_loss]


def translated(text, seed):
    """Other words in another alphabet, with the same layout."""
    letters = random.Random(seed).sample("абвгдежзийклмнопрстуфхцчшщэюя", 26)
    return text.translate(str.maketrans(string.ascii_letters, "".join(letters) + "".join(letters).upper()))


@pytest.mark.parametrize("end", ["head", "tail"])
def test_a_text_cut_at_any_length_gets_one_verdict_on_every_route(end):
    for length in range(SHORTEST + 2, len(PLAN)):
        part = PLAN[:length] if end == "head" else PLAN[-length:]
        verdicts = [[loss[:2] for loss in losses(route(PLAN, part, "plan"))] for route in ROUTES]
        assert verdicts == [verdicts[0]] * len(ROUTES), length
        assert verdicts[0] or length > len(PLAN) - 25, length


@pytest.mark.parametrize("kept", [slice(2), slice(3), slice(4), slice(-2, None), slice(-3, None)])
def test_a_list_cut_to_any_length_gets_one_verdict_on_every_route(kept):
    lost = " ".join(doc for doc in DOCS if doc not in DOCS[kept])
    assert [losses(route(DOCS, DOCS[kept], "docs")) for route in ROUTES] == [[("truncated", "a", lost)]] * len(ROUTES)


@pytest.mark.parametrize("seed", range(20))
def test_renaming_keys_and_translating_values_changes_no_verdict(seed):
    chance = random.Random(seed)
    whole = chance.choice([PLAN, FIELDS, f"Sure, here it is.\n\n{PLAN}\n\nLet me know!", f"{OTHER}\nAnswer: {PLAN}"])
    edges = [0, len(whole), *(n + 1 for n, char in enumerate(whole) if char in ":\n"), chance.randrange(len(whole))]
    key = chance.choice(["history", "status", "preview", "turns", "verdict", "x"])
    for edge in edges:
        for part in filter(None, (whole[:edge].strip(), whole[edge:].strip())):
            for route in ROUTES:
                ours, theirs = route(whole, part, "plan"), route(translated(whole, seed), translated(part, seed), key)
                assert [loss[:2] for loss in losses(ours)] == [loss[:2] for loss in losses(theirs)], (route, part)


@pytest.mark.parametrize(
    ("whole", "part", "lost"),
    [
        ("GB29NWBK60161331926819", "GB29NWBK", ["60161331926819"]),
        ("approved", "approve", []),
        ("yes please", "yes", []),
    ],
)
def test_a_short_value_that_a_node_cuts_in_place_is_found(whole, part, lost):
    graph = chain(
        schema(v=str, out=str), a={"v": whole}, b=lambda s: {"v": s["v"] and part}, c=lambda s: {"out": s["v"]}
    )
    assert [f.lost for f in trace(graph).findings if f.is_loss] == lost


def by_loop(docs):
    kept = []
    for doc in docs:
        if len(kept) < 3:
            kept.append(doc)
    return kept


@pytest.mark.parametrize("key", ["docs", "history", "turns"])
@pytest.mark.parametrize("cut", [lambda docs: docs[:3], lambda docs: list(islice(docs, 3)), by_loop])
def test_respelling_a_slice_in_a_real_graph_changes_no_verdict(cut, key):
    graph = chain(
        schema(**{key: list, "out": str}),
        search={key: DOCS},
        trim=lambda state: {key: cut(state[key])},
        answer=lambda state: {"out": str(len(state[key]))},
    )
    found = trace(graph).findings
    assert [(f.severity, f.kind, f.step, f.lost) for f in found] == [("loss", "truncated", "trim", "\n".join(DOCS[3:]))]
