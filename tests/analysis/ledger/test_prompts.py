import html
import json
import random
import textwrap

import pytest
import yaml

from handoff_trace.spans.payload import UNRECORDED
from tests.analysis.ledger.building import DOCS, FIELDS, OTHER, PLAN, Builder

ENCODINGS = {
    "plain": lambda text: f"Do this.\nPlan: {text}\nBe brief.",
    "alone": lambda text: text,
    "json": lambda text: "Do this: " + json.dumps({"plan": text, "due": 3}),
    "json twice": lambda text: json.dumps({"body": json.dumps({"plan": text})}),
    "repr": lambda text: f"State: { {'plan': text}!r}",
    "indented": lambda text: "Plan:\n" + textwrap.indent(text, "    ") + "\n\nGo.",
    "quoted": lambda text: "Plan:\n" + textwrap.indent(text, "> ") + "\n\nGo.",
    "wrapped": lambda text: "Plan:\n" + textwrap.fill(text, 32) + "\n\nGo.",
    "xml": lambda text: f"<plan>{html.escape(text)}</plan>",
    "yaml": lambda text: yaml.safe_dump({"plan": text, "x": 1}, width=40),
}


def relay(prompt, plan=PLAN):
    return Builder().agent("planner", "Write a plan.", plan).agent("executor", prompt, "Done.")


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_whole_text_is_followed_into_the_prompt_through_any_encoding(encoding):
    analysis = relay(ENCODINGS[encoding](PLAN)).analysis()
    (handoff,) = analysis.handoffs
    assert not handoff.findings
    assert (handoff.prompted, handoff.call_id, handoff.inferred) == (PLAN, analysis.trace.calls[1].id, True)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("kept", [23, 44, 60, 62, 100, 170, 250])
def test_a_head_is_found_through_any_encoding(encoding, kept):
    ((kind, producer, consumer, seen),) = relay(ENCODINGS[encoding](PLAN[:kept])).losses()
    assert (kind, producer, consumer) == ("truncated", "planner", "executor")
    # Wrapping takes a final space away.
    assert seen in (kept, len(PLAN[:kept].rstrip()))


@pytest.mark.parametrize("marker", ["", "...", "…", " [truncated]", "\n[... 120 more characters]"])
def test_every_head_of_forty_characters_or_more_is_measured_exactly(marker):
    for kept in range(40, len(PLAN) - 25):
        losses = relay(f"Plan: {PLAN[:kept]}{marker}\nBe brief.").losses()
        assert losses, kept
        assert abs(losses[0][3] - kept) <= (0 if PLAN[kept - 1].isalnum() and PLAN[kept] != " " else 1), kept


@pytest.mark.parametrize("marker", ["", "...", "[earlier text omitted]\n"])
def test_every_tail_of_forty_characters_or_more_is_found(marker):
    for kept in range(42, len(PLAN) - 25):
        losses = relay(f"Plan: {marker}{PLAN[-kept:]}\nBe brief.").losses()
        assert losses, kept
        assert abs(losses[0][3] - kept) <= 2, kept


@pytest.mark.parametrize("marker", ["", " ... ", "\n[... 150 chars omitted ...]\n", "\n--- snip ---\n", "\n"])
def test_both_ends_are_one_cut(marker):
    for kept in range(25, 70):
        (finding,) = relay(f"Plan: {PLAN[:kept]}{marker}{PLAN[-kept:]}\nGo.").findings()
        assert "first and last" in finding.message, kept
        assert abs(finding.seen_chars - 2 * kept) <= 3, kept


@pytest.mark.parametrize(
    "kept",
    [
        PLAN.split(". ")[0],
        PLAN.split(". ")[0] + ".",
        PLAN.splitlines()[0],
        PLAN.splitlines()[1],
        " ".join(PLAN.split()[:15]),
        textwrap.shorten(PLAN, 50).removesuffix(" [...]"),
    ],
)
def test_cuts_by_sentences_lines_and_words_are_found(kept):
    assert relay(f"Plan:\n{kept}\nThen answer.").losses() == [("truncated", "planner", "executor", len(kept))]


def test_the_first_lines_of_a_numbered_plan_are_a_cut():
    steps = "1. Drain the north tank fully\n2. Measure the sediment\n3. Call the contractor if it is deep"
    assert relay("Plan:\n" + steps.splitlines()[0], steps).losses() == [("truncated", "planner", "executor", 29)]


def test_a_cut_is_found_in_a_script_without_spaces():
    plan = "まず北側のタンクの水を抜いてから点検口を開けること。"
    plan += "次に三か所で沈殿物の深さを測り、記録簿に書くこと。最後にゆっくり注水する。"
    assert relay(f"計画:{plan[:30]}\n以上", plan).losses() == [("truncated", "planner", "executor", 30)]
    assert not relay(json.dumps(plan), plan).findings()


ARTICLE = "Why the north tank keeps silting up every spring\n\n" + PLAN


@pytest.mark.parametrize(
    ("plan", "prompt"),
    [
        (PLAN, "Drain the north tank is the job's name. Give it a number."),
        (PLAN, "We must Drain the north tank before anyone opens the gate to the yard."),
        (PLAN, 'Start your reply with "Drain the north tank before anyone opens the inspection hatch."'),
        (PLAN, "Rules: keep calm, and never let the pressure pass four bar."),
        (PLAN, f"Preview: {PLAN[:50]}...\n\nIn full: {PLAN}"),
        (PLAN, PLAN.replace("the contractor", "[NAME]").replace("north", "[PLACE]")),
        (PLAN, PLAN.replace("Then measure the sediment depth at three points", "Then measure it")),
        (PLAN, "\n".join(f"{n}: {line}" for n, line in enumerate(PLAN.split(". ")))),
        (PLAN, "\n".join(reversed(PLAN.split(". ")))),
        (PLAN + "\n\nLet me know if you need anything else!", f"Plan: {PLAN}\nGo."),
        ("Sure! I can help with that.\n\n" + PLAN, f"Plan: {PLAN}\nGo."),
        (PLAN + "\nTERMINATE", f"Plan: {PLAN}\nGo."),
        ("Certainly, here is the plan that you asked for:\n\n" + PLAN, f"Plan: {PLAN}"),
        (f"<think>\n{OTHER}\n</think>\n{PLAN}", f"Plan: {PLAN}"),
        (f"{OTHER}\nFinal answer: {PLAN}", f"Plan: {PLAN}"),
        (f"{OTHER}\n```text\n{PLAN}\n```", f"Plan: {PLAN}"),
        (ARTICLE, f'Write a tweet for "{ARTICLE.splitlines()[0]}".'),
        (ARTICLE, f"Title: {ARTICLE.splitlines()[0]}\nSuggest tags."),
        ("# " + ARTICLE, f"Title: {ARTICLE.splitlines()[0]}\nSuggest tags."),
        (FIELDS, f"{FIELDS.splitlines()[0]}\nFile it."),
        (FIELDS, "Note:\nthe night shift at the east works\nFile it."),
        (json.dumps({"plan": PLAN, "travel": OTHER}), f"Plan: {PLAN}\nGo."),
        (json.dumps({"plan": PLAN, "travel": OTHER}), json.dumps({"plan": PLAN})),
        (json.dumps({"plan": PLAN, "travel": OTHER}), json.dumps({"plan": PLAN}, indent=2)),
        (json.dumps({"plan": PLAN, "travel": OTHER}), f"plan: {PLAN}\n"),
    ],
)
def test_shared_words_edits_titles_and_picked_fields_are_not_cuts(plan, prompt):
    assert relay(prompt, plan).findings() == []


def test_a_reply_that_opens_by_repeating_its_question_is_not_cut_where_the_question_is_asked_again():
    question = "Why does the north tank keep silting up every spring?"
    trace = (
        Builder()
        .agent("a", f"Question: {question}", f"{question} {PLAN}")
        .agent("b", f"Question: {question}\nGo.", "x")
    )
    assert trace.findings() == []


def test_two_outputs_from_one_template_are_not_cuts_of_each_other():
    opening = "Thank you for contacting the harbour office about your booking.\n"
    trace = Builder().agent("a", "x", opening + PLAN).agent("b", "y", opening + OTHER)
    assert trace.agent("c", f"Check: {opening + OTHER}", "z").findings() == []


def test_prompts_built_from_one_template_are_not_cuts_of_each_other():
    opening = "You are the harbour's assistant. Follow the safety policy strictly.\n"
    assert Builder().step("build", output=opening + PLAN).step("ask", prompts=[opening + OTHER]).findings() == []


def test_a_text_that_is_whole_in_another_call_of_the_step_is_not_lost():
    trace = Builder().step("planner", output=PLAN).step("executor", prompts=[f"Title for: {PLAN[:50]}", PLAN])
    (handoff,) = trace.analysis().handoffs
    assert (handoff.findings, handoff.prompted) == ((), PLAN)


def test_a_text_that_is_whole_for_another_step_is_still_lost_to_this_one():
    trace = Builder().step("planner", output=PLAN).step("a", prompts=[PLAN]).step("b", prompts=[PLAN[:50]])
    assert trace.step("c", prompts=[PLAN]).losses() == [("truncated", "planner", "b", 50)]


@pytest.mark.parametrize(("size", "overlap"), [(50, 0), (70, 20), (140, 0), (200, 0)])
@pytest.mark.parametrize("one_step", [True, False])
@pytest.mark.parametrize("text", [PLAN, PLAN + OTHER + "".join(DOCS), "lorem ipsum dolor " * 30])
def test_chunks_are_not_cuts(size, overlap, one_step, text):
    prompts = [f"Summarise:\n{text[at : at + size]}\nGo." for at in range(0, len(text), size - overlap)]
    trace = Builder().step("load", output=text)
    for group in [prompts] if one_step else [[prompt] for prompt in prompts]:
        trace.step("summarise", prompts=group)
    assert trace.findings() == []


@pytest.mark.parametrize("parts", [[DOCS[n:] for n in range(5)], [DOCS[:n] for n in range(1, 6)]])
@pytest.mark.parametrize("shape", [list, "\n".join])
def test_a_loop_that_works_through_a_list_or_text_is_not_cutting_it(parts, shape):
    trace = Builder().step("plan", {}, shape(DOCS))
    for part in parts:
        trace.step("act", {"items": shape(part)}, "done", prompts=["Items:\n" + "\n".join(part)])
    assert trace.findings() == []


def test_a_loop_that_cuts_in_every_round_is_reported():
    trace = Builder().step("plan", {}, PLAN)
    for number in range(4):
        trace.step("act", {"plan": PLAN}, prompts=[f"Round {number}: {PLAN[:70]}"])
    assert trace.losses() == [("truncated", "plan", "act", 70)]


def test_chunks_that_stop_early_are_a_cut():
    text = PLAN + OTHER + "".join(DOCS)
    trace = (
        Builder().step("load", output=text).step("sum", prompts=[f"Part: {text[n : n + 100]}" for n in (0, 100, 200)])
    )
    assert trace.losses() == [("truncated", "load", "sum", 300)]


def test_a_step_that_reads_every_chunk_and_prompts_with_the_first_has_cut_the_text():
    chunks = [PLAN[at : at + 70] for at in range(0, len(PLAN), 70)]
    trace = Builder(PLAN).step("split", {}, {"chunks": chunks}).step("sum", {"chunks": chunks}, prompts=chunks[:2])
    assert trace.losses() == [("truncated", None, "sum", len(PLAN[:140].rstrip()))]


def test_a_reply_or_a_search_that_no_prompt_holds_is_a_note():
    read = Builder().agent("planner", "Plan.", PLAN).step("executor", {"plan": PLAN}, prompts=["Follow the {plan}."])
    searched = Builder().tool("shelf", [{"page_content": OTHER}], is_retriever=True).call("Answer from {context}.")
    assert read.verdicts() + searched.verdicts() == [
        ("note", "dropped", "planner", PLAN),
        ("note", "dropped", "shelf", OTHER),
    ]


@pytest.mark.parametrize(("prompt", "notes"), [("Answer from a.txt and b.txt.", 1), (f"Answer from {PLAN}", 0)])
def test_retrieved_documents_of_which_a_prompt_has_only_the_names_are_a_note(prompt, notes):
    found = [{"name": "a.txt", "text": PLAN}, {"name": "b.txt", "text": OTHER + OTHER}]
    trace = Builder().tool("find", found, is_retriever=True).step("rank", {"found": found}, {"found": found})
    trace.step("answer", {"found": found}, "Forty crates.", [prompt])
    assert [finding.evidence for finding in trace.findings()] == ["read_not_prompted"] * notes


def test_a_cut_of_a_text_with_similar_lines_is_found():
    log = "\n".join(f"12:00:{n:02} worker {n} finished its batch without errors" for n in range(50))
    assert relay(f"Log:\n{log[:500]}\nWhy?", log).losses() == [("truncated", "planner", "executor", 500)]
    assert relay("Text: " + ("lorem ipsum " * 50)[:100], "lorem ipsum " * 50).losses()[0][3] == 100


def test_the_runs_input_has_no_producer():
    (finding,) = Builder({"report": PLAN}).step("reader", prompts=[f"Read: {PLAN[:80]}"]).findings()
    assert (finding.producer, finding.key, finding.hop, finding.produced_chars) == (
        None,
        "report",
        "prompted",
        len(PLAN),
    )


def test_a_tool_result_cut_on_its_way_back_to_the_model_is_found():
    with (trace := Builder()).inside("agent"):
        trace.call("Look it up.").tool("search", PLAN).call(["Look it up.", PLAN[:90]])
    assert [(f.producer, f.key, f.seen_chars) for f in trace.findings()] == [("search", None, 90)]


@pytest.mark.parametrize("spell", [json.dumps, str])
def test_a_structure_that_is_serialised_and_then_cut_is_one_loss(spell):
    rows = [{"id": n, "note": note} for n, note in enumerate(DOCS)]
    for kept in range(60, 250, 7):
        trace = Builder().step("fetch", output={"rows": rows}).step("use", prompts=[f"Rows: {spell(rows)[:kept]}\nGo."])
        (finding,) = trace.findings()
        assert (finding.key.partition("[")[0], finding.is_loss) == ("rows", True)
        assert finding.lost[-20:-3] in spell(rows)[kept - 20 :]


def test_a_later_step_that_passes_the_cut_text_on_is_not_blamed():
    trace = (
        Builder().agent("planner", "Plan.", PLAN).agent("executor", f"Plan: {PLAN[:60]}\nGo.", f"I did: {PLAN[:60]}")
    )
    trace.agent("reviewer", f"Check: I did: {PLAN[:60]}", "ok").agent("filer", f"File: {PLAN[:60]}", "ok")
    assert trace.losses() == [("truncated", "planner", "executor", 60)]


def test_a_declared_cut_is_not_reported_again_in_the_prompt():
    trace = Builder().agent("planner", "Plan.", PLAN).handoff(PLAN, PLAN[:60], producers=("planner",))
    (handoff,) = trace.step("executor", {"plan": PLAN[:60]}, prompts=[f"Plan: {PLAN[:60]}\nGo."]).analysis().handoffs
    assert [f.hop for f in handoff.findings] == ["received"]
    assert (handoff.prompted, handoff.inferred) == (PLAN[:60], False)


def test_a_cut_in_the_prompt_joins_the_handoff_that_brought_the_text():
    value = {"plan": PLAN, "travel": OTHER}
    trace = Builder().step("planner", output=value).step("executor", {"state": value}, prompts=[f"Plan: {PLAN[:60]}"])
    (handoff,) = trace.analysis().handoffs
    assert (handoff.seen, handoff.prompted) == (value, {"plan": PLAN[:60]})
    assert [(f.key, f.hop) for f in handoff.findings] == [("plan", "prompted")]


def test_two_steps_that_each_cut_what_they_were_given_are_both_reported():
    trace = Builder().step("planner", output=PLAN)
    for name in "ab":
        trace.step(name, {"plan": PLAN}, prompts=[f"{name}: {PLAN[:60]}"])
    assert [consumer for _, _, consumer, _ in trace.losses()] == ["a", "b"]


def test_two_cuts_of_one_text_are_each_blamed_on_the_step_that_made_them():
    trace = Builder(PLAN).step("intake", {}, {"ticket": PLAN, "preview": PLAN[:70]})
    trace.step("writer", {"ticket": PLAN}, prompts=[f"Wrote: {PLAN[:200]}"]).step("qa", prompts=[f"About: {PLAN[:70]}"])
    found = [(f.step, f.consumer, f.lost) for f in trace.findings()]
    assert found == [("writer", "writer", PLAN[200:]), ("intake", "qa", PLAN[70:])]


def test_a_cut_through_joined_texts_loses_those_after_it_too():
    joined = "\n\n".join(DOCS)[:80]
    (finding,) = Builder().step("search", output=DOCS).step("answer", prompts=[f"Use:\n{joined}\nGo."]).findings()
    assert finding.lost.split() == "\n".join(DOCS)[79:].split()


def test_a_part_that_a_model_quoted_is_its_choice():
    last = PLAN.splitlines()[1]
    trace = Builder(PLAN).agent("boss", PLAN, f"Thought: delegate.\nhelper(task={last!r})\nprint('asked the helper')")
    assert trace.step("helper", prompts=[f"Task:\n{last}\nGo."]).losses() == []


@pytest.mark.parametrize("kept", [60, 100, 123])
def test_a_text_that_only_an_earlier_prompt_shows_is_followed_too(kept):
    trace = Builder().step("sort", prompts=[f"Sort this.\n{PLAN}\nOne word."])
    (finding,) = trace.step("reply", prompts=[f"Answer this.\n{PLAN[:kept]}\nOne word."]).findings()
    assert (finding.is_loss, finding.producer, finding.lost.startswith(PLAN[kept:])) == (True, None, True)


def test_a_value_that_no_prompt_shows_stays_unknown():
    trace = Builder().step("planner", output=PLAN).step("executor", {"plan": PLAN}, prompts=["Something else."])
    assert [handoff.prompted for handoff in trace.analysis().handoffs] == [UNRECORDED]


RENDERINGS = [json.dumps, str, lambda items: "\n".join(f"{n}. {item}" for n, item in enumerate(items))]


@pytest.mark.parametrize("render", RENDERINGS)
@pytest.mark.parametrize("items", [DOCS, [{"source": "survey", "text": text} for text in DOCS]])
@pytest.mark.parametrize("part", [slice(3), slice(-2, None)])
def test_a_list_of_which_only_some_items_arrive_is_cut(render, items, part):
    trace = Builder().step("search", output={"docs": items}).step("answer", prompts=[f"Use:\n{render(items[part])}"])
    (handoff,) = trace.analysis().handoffs
    assert handoff.prompted == items[part]
    assert [(f.key, f.is_loss, f.headline) for f in handoff.findings] == [
        ("docs", True, f"cut to {len(items[part])} items")
    ]


def test_a_list_of_single_words_is_followed_when_the_step_was_given_it():
    birds = ["heron", "bittern", "kingfisher", "moorhen", "teal"]
    trace = (
        Builder().step("count", output=birds).step("write", {"birds": birds}, prompts=["Seen: " + ", ".join(birds[:3])])
    )
    assert [f.headline for f in trace.findings()] == ["cut to 3 items"]


@pytest.mark.parametrize("prompts", [[DOCS[0]], [DOCS[0] + DOCS[3]], ["\n".join(DOCS[:3]), "\n".join(DOCS[3:])]])
def test_one_item_a_selection_and_batches_are_not_cuts(prompts):
    assert Builder().step("search", output=DOCS).step("answer", prompts=prompts).findings() == []


@pytest.mark.parametrize(("chosen", "prompts"), [([DOCS[2], DOCS[0], DOCS[1]], []), (DOCS[:3], ["\n".join(DOCS)])])
def test_the_choice_of_a_ranker_or_of_a_model_that_saw_every_item_is_not_a_cut(chosen, prompts):
    trace = Builder().step("search", output=DOCS).step("rank", {"docs": DOCS}, chosen, prompts=prompts)
    assert trace.step("answer", {"docs": chosen}, prompts=["\n".join(chosen)]).findings() == []


def test_many_items_cut_alike_are_told_once():
    docs = [f"Report {n} of the season. {PLAN}" for n in range(20)]
    trace = Builder().step("search", output=docs).step("answer", prompts=["\n".join(doc[:70] for doc in docs)])
    (finding,) = trace.findings()
    assert "19 more items" in finding.message


def test_a_prompt_that_the_sender_cut_is_never_a_loss():
    trace = Builder().agent("planner", "Plan.", PLAN)
    with trace.inside("executor"):
        trace.call(f"Plan: {PLAN[:60]}", partial=True).call(f"Plan: {PLAN[:70]}\n{OTHER}", partial=True)
    assert [(f.severity, f.seen_chars) for f in trace.findings()] == [("note", 70)]


@pytest.mark.parametrize("seed", range(40))
def test_generated_pipelines_that_pass_whole_texts_are_silent(seed):
    chance = random.Random(seed)
    vocabulary = PLAN.replace(".", "").split()[: chance.choice([8, 40])]
    trace, written = Builder(), []
    for number in range(12):
        shown = [chance.choice(list(ENCODINGS.values()))(text) for text in chance.sample(written, min(len(written), 3))]
        opening = chance.choice(["", "Here is what I found after reading it all. "])
        written.append(
            opening + ". ".join(" ".join(chance.choices(vocabulary, k=9)) for _ in range(chance.randint(1, 5)))
        )
        trace.agent(f"step{number % 5}", "\n\n".join(shown) or "Start.", written[-1])
    assert {finding.evidence for finding in trace.findings()} <= {"facts_left_out", "output_unused"}


def test_a_template_that_is_filled_in_is_not_cut():
    template = f"{PLAN}\nThe task is this: {{task}}. Keep to the house rules while you work on it, and be brief."
    trace = Builder().agent("configurer", "Write a template.", template)
    found = trace.agent("executor", f"{PLAN}\nThe task is this: {OTHER}", "Done.").analysis().findings
    assert [each.message for each in found if each.kind == "truncated"] == []


def test_an_item_with_a_placeholder_is_known_by_its_other_words():
    rules = [*DOCS[:2], "The warden on duty is {warden}"]
    for last, losses in (("The warden on duty is Ada", 0), ("", 1)):
        trace = Builder().step("rules", output=rules).step("answer", prompts=["\n".join([*DOCS[:2], last])])
        assert len(trace.losses()) == losses


@pytest.mark.parametrize(("second", "unused"), [("small", []), ("large", [PLAN])])
def test_the_same_prompt_to_another_model_is_no_retry(second, unused):
    with (trace := Builder()).inside("panel"):
        trace.call("What should be done?", PLAN, model="small").call("What should be done?", OTHER, model=second)
    trace.step("judge", prompts=[f"Judge this: {OTHER}"])
    assert [lost for _, _, _, lost in trace.verdicts()] == unused


@pytest.mark.parametrize(
    ("part", "is_unused"), [("Mind the sediment depth at three places.", True), (PLAN[:62], False)]
)
def test_a_reply_has_not_reached_a_prompt_that_only_shares_a_phrase_with_it(part, is_unused):
    trace = Builder().agent("plan", "Plan the cleaning.", PLAN).step("act", prompts=[f"Do this.\n{part}\nGo on."])
    assert ("output_unused" in [finding.evidence for finding in trace.findings()]) == is_unused


@pytest.mark.parametrize(
    ("part", "severity"), [(f"{OTHER}...", "note"), (f"{OTHER} [truncated]", "loss"), (f"{OTHER[:85]}...", "loss")]
)
def test_dots_after_a_whole_piece_of_an_earlier_prompt_are_no_proof_of_a_cut(part, severity):
    trace = Builder().step("plan", prompts=[f"{OTHER}\n\n{PLAN}"]).step("title", prompts=[f"Title this: {part}"])
    assert [finding.severity for finding in trace.findings() if finding.kind == "truncated"] == [severity]
