"""Evidence is behaviour: the same graph gives the same verdicts under other key names and in other languages."""

import operator
import random
from typing import Annotated

import pytest
from langgraph.graph import END

from tests.integrations.langgraph.programs import chain, schema, trace, wire

SEEDS = range(60)
# Names that suggest progress, history or nothing at all.
NAMES = ["status", "current_verdict", "last_step", "history", "returns", "memory", "decision", "notes", "zq", "données"]
# Each row is one thing in several languages. The short ones are short in all.
SHORT = [
    ("rejected", "vetoed", "abgelehnt", "却下", "отказ"),
    ("pending", "queued", "ausstehend", "保留", "ждёт"),
    ("running", "failing", "läuft", "実行中", "идёт"),
    ("approved", "cleared", "genehmigt", "承認", "принят"),
]
LONG = [
    (
        "No answer has been written for this customer yet.",
        "Summary so far: the roof leaks above the east stair.",
        "Für diese Kundin wurde bisher keine Antwort verfasst.",
        "このお客様への回答はまだ作成されていません。",
        "Для этого клиента ответ ещё не был написан.",
    ),
    (
        "Error: the valve failed its pressure test on Monday.",
        "Sorry, nothing was found in the archive of old plans.",
        "Das Ventil hat die Druckprüfung am Montag nicht bestanden.",
        "弁は月曜日の圧力試験に合格しませんでした。",
        "Клапан не прошёл проверку давлением в понедельник.",
    ),
]
REDUCERS = [None, None, operator.add, lambda old, new: new, lambda old, new: old or new, lambda a, b: (a + b)[-1:]]


def build(seed, names, language):
    """A graph of random shape over four keys, the last of which no schema declares."""
    draw, rows = random.Random(seed), SHORT + LONG
    reducers = [draw.choice(REDUCERS) for _ in names[:3]]
    listed = [reducer in (operator.add, REDUCERS[-1]) for reducer in reducers] + [False]
    kinds = [list if many else str for many in listed]
    fields = {n: Annotated[kind, r] if r else kind for n, kind, r in zip(names, kinds, reducers, strict=False)}

    def value(key):
        text = draw.choice(rows)[language]
        return [text] if listed[key] else text

    def node(keys):
        asked = [names[key] for key in draw.sample(range(4), draw.choice([0, 0, 1, 2]))]
        update = {names[key]: value(key) for key in draw.sample(keys, min(len(keys), draw.choice([1, 1, 2])))}
        return lambda state: ([state.get(name) for name in asked] and dict(update)) or dict(update)

    stages = []
    for stage in range(draw.randint(2, 5)):
        width = draw.choice([1, 1, 2])
        keys = [key for key in range(4) if width == 1 or key == 3 or reducers[key]]
        stages.append({f"n{stage}{place}": node(keys) for place in range(width)})
        if width == 1 and draw.random() < 0.25:
            inner = schema("Inner", **{name: fields[name] for name in draw.sample(list(fields), 2)})
            stages[-1] = {f"team{stage}": chain(inner, **stages[-1])}
    builder, asked = wire(schema(**fields), *stages), names[draw.randrange(4)]
    builder.add_conditional_edges(next(iter(stages[-1])), lambda state: (state.get(asked) and END) or END)
    return builder.compile(), {names[key]: value(key) for key in draw.sample(range(3), draw.randint(0, 2))}


def verdicts(seed, names, language):
    found = trace(*build(seed, names, language))
    return sorted(str((f.severity, f.kind, names.index(f.key), f.producer, f.consumer, f.step)) for f in found.findings)


@pytest.mark.parametrize("seed", SEEDS)
def test_renaming_keys_and_translating_values_change_no_verdict(seed):
    draw, expected = random.Random(-seed), verdicts(seed, NAMES[:4], 0)
    assert verdicts(seed, draw.sample(NAMES, 4), 0) == expected
    assert verdicts(seed, NAMES[:4], draw.randint(1, 4)) == expected


def test_the_seeds_reach_a_loss_of_each_kind():
    found = "".join(line for seed in SEEDS for line in verdicts(seed, NAMES[:4], 0))
    for kind in ("dropped", "overwritten", "merge_lost", "duplicated"):
        assert f"('loss', '{kind}'" in found
