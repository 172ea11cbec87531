"""Tool results, tool calls and structured replies, followed as whole values."""

import json
from dataclasses import replace

import pytest

from handoff_trace.analysis.analyse import analyse
from handoff_trace.model.trace import Acceptance, Message, ToolCall
from tests.analysis.ledger.building import ASK, IMAGE, OTHER, PLAN, Builder, agent, answers, asks


@pytest.mark.parametrize("shown", ["[cleared]", "", OTHER])
def test_a_result_that_is_replaced_before_any_model_sees_it_is_lost(shown):
    assert agent(PLAN, shown).verdicts() == [("loss", "dropped", "look", PLAN)]


@pytest.mark.parametrize(
    ("result", "shown"),
    [
        (PLAN, PLAN),
        (PLAN, f"Result:\n{PLAN}"),
        (PLAN, PLAN.replace("north", "[PLACE]")),
        ({"plan": PLAN, "n": 3}, str({"plan": PLAN, "n": 3})),
        ([{"title": OTHER}, {"title": PLAN}], json.dumps([{"title": OTHER}, {"title": PLAN}])),
        ("Saved.", ""),
    ],
)
def test_a_result_that_arrives_in_any_form_is_not(result, shown):
    assert agent(result, shown).verdicts() == []


def test_a_result_cut_on_its_way_back_quotes_only_what_did_not_arrive():
    assert agent(PLAN, PLAN[:100] + "... [truncated]").verdicts() == [("loss", "truncated", "look", PLAN[100:])]


def test_a_rule_that_names_the_step_and_the_tool_as_released_still_accepts_the_cut():
    rule = Acceptance("truncated", key="look", producer="agent")
    analysis = agent(PLAN, PLAN[:100]).analysis([rule, Acceptance(producer="nobody")])
    assert ([f.severity for f in analysis.findings], analysis.matched) == (["note"], (rule,))


def test_fields_of_a_result_that_are_not_shown_are_a_note():
    assert agent({"plan": PLAN, "ferry": OTHER}, PLAN).verdicts() == [("note", "dropped", "look", OTHER)]


def test_an_image_must_reach_a_prompt():
    result = [{"type": "text", "text": OTHER}, IMAGE]
    assert agent(result, OTHER).verdicts() == [("loss", "dropped", "look", "[image from look]")]
    assert agent(result, OTHER, media=("AAAA",)).verdicts() == []


@pytest.mark.parametrize("marker", ["... [truncated]", " <output clipped>", "\n--- 300 lines truncated ---"])
def test_a_marker_in_a_result_that_was_never_recorded_whole_is_a_note(marker):
    trace = Builder().call(ASK, asks(look={})).call([ASK, asks(look={}), answers("look", PLAN + marker)])
    assert trace.verdicts() == [("note", "truncated", "look", None)]


def test_a_numbered_preview_is_a_cut_unless_the_model_reads_the_pages():
    lines = [f"Transect {n} had {n * 7 % 31} herons and {n * 5 % 17} egrets at dawn." for n in range(60)]
    numbered = [f"{n:4}\t{line}" for n, line in enumerate(lines)]
    preview = "\n".join(["Saved to a file.", *numbered[:5], "... [50 lines truncated] ...", *numbered[-5:]])
    trace = agent("\n".join(lines), preview)
    assert trace.verdicts() == [("loss", "truncated", "look", "\n".join(lines[5:-5]))]
    assert trace.step("agent", prompts=["\n".join(numbered[:30]), "\n".join(numbered[30:])]).losses() == []


def test_prose_about_truncation_is_no_marker():
    assert agent(text := "The log was truncated on Monday. The hedge was trimmed, and then...", text).verdicts() == []


def handing_over(shown, **tools):
    with (trace := Builder()).inside("desk", role="agent"):
        trace.call(ASK, asks(**dict.fromkeys(tools, ())))
        for name, result in tools.items():
            trace.tool(name, result, call_id=name)
    with trace.inside("engineer", role="agent", handed_from="desk"):
        trace.call([ASK, *shown], "Open it.")
    return trace.verdicts()


def test_a_handoff_that_drops_a_sibling_tools_result_loses_it_but_not_its_own_answer():
    transfer = {"transfer_to_engineer": "Successfully transferred to engineer"}
    assert handing_over([], look=PLAN, **transfer) == [("loss", "dropped", "look", PLAN)]
    assert handing_over([PLAN], look=PLAN, **transfer) == []


def test_a_result_that_is_the_answer_or_that_code_reads_is_not_lost():
    for output, reader in ((PLAN, None), ("Done.", PLAN)):
        with (trace := Builder()).inside("flow", output=output):
            trace.call(ASK, asks(look={})).tool("look", PLAN, call_id="look")
            trace.step("file", {"text": reader}).call("Say that it is done.")
        assert [v for v in trace.verdicts() if v[0] == "loss"] == []


@pytest.mark.parametrize(("returned", "lost"), [("", [PLAN]), (PLAN, []), (PLAN[:120], [PLAN[120:]])])
def test_an_agent_that_runs_as_a_tool_must_be_heard_by_its_caller(returned, lost):
    with (trace := Builder()).inside("boss", role="agent"):
        trace.call(ASK, asks(ask={}))
        with trace.inside_tool("ask", returned, call_id="ask"), trace.inside("clerk", output=PLAN, role="agent"):
            trace.call("What is the procedure for the tank?", PLAN)
        trace.call([ASK, asks(ask={}), answers("ask", returned)])
    assert [(v[0], v[2], v[3]) for v in trace.verdicts()] == [("loss", "clerk", text) for text in lost]


@pytest.mark.parametrize(("code", "shown", "losses"), [("look()[:100]", "", 0), ("look()", " [truncated]", 1)])
def test_what_a_models_own_code_prints_is_its_choice(code, shown, losses):
    with (trace := Builder()).inside("coder", role="agent"):
        trace.call(ASK, f"<code>print({code})</code>").tool("look", PLAN).call([ASK, f"Seen:\n{PLAN[:100]}{shown}"])
    assert len(trace.verdicts()) == losses


def finished(trace):
    return trace._end().verdicts()


def test_a_second_call_of_one_reply_that_is_never_answered_is_lost():
    both = asks(look={}, drain={"tank": "the north one, down to the sump"})
    trace = Builder().call(ASK, both).call([ASK, both, answers("look", OTHER)])
    assert finished(trace) == [("loss", "dropped", "chat", '{"tank": "the north one, down to the sump"}')]


def test_a_call_with_broken_arguments_is_lost_unless_the_model_tries_again():
    broken = asks(drain='{"tank" "north"}')
    assert finished(Builder().call(ASK, broken)) == [("loss", "dropped", "chat", '{"tank" "north"}')]
    assert finished(Builder().call(ASK, broken).call([ASK, broken, answers("drain", "Invalid JSON.")])) == []


def test_a_call_may_be_answered_in_a_users_message_that_names_it():
    broken = asks(drain_1='{"tank" "north"}')
    assert finished(Builder().call(ASK, broken).call([ASK, "Call id: drain_1\nError: bad arguments"])) == []


def test_a_call_that_is_a_structured_reply_or_waits_for_approval_needs_no_answer():
    assert finished(Builder().call(ASK, asks(Verdict={"why": OTHER})).call("Write to the customer.")) == []
    with (trace := Builder()).inside("agent", role="agent", status="paused"):
        trace.call(ASK, asks(look={}, drain={"tank": "north"})).tool("look", OTHER, call_id="look").call(OTHER)
    assert trace.verdicts() == []


def test_a_loop_that_asks_again_without_the_call_or_its_result_is_a_note():
    with (trace := Builder()).inside("agent", role="function"):
        trace.call(ASK, asks(look={"tank": "north"})).call(ASK, asks(look={"tank": "north"})).call(ASK, "Perhaps.")
    assert [finding.evidence for finding in trace.findings()] == ["call_unseen"]


def test_a_call_that_the_request_forces_is_a_reply_and_is_followed_as_one():
    def judged(**fields):
        with (trace := Builder()).inside("judge"):
            trace.call(ASK, asks(Verdict={"why": OTHER}), **fields)
        return trace.agent("writer", "Write to the customer.", PLAN)

    forced = {"tool_choice": {"type": "function", "function": {"name": "Verdict"}}}
    assert finished(judged(request=forced)) == [("note", "dropped", "judge", OTHER)]
    assert finished(judged(request={"tool_choice": "auto"})) == []


def parsing(reply, result):
    with (trace := Builder()).inside("extract"):
        trace.call(ASK, reply).step("Parser", reply, result, role="parser")
    return trace.verdicts()


def test_a_field_that_a_parser_discards_is_lost():
    lost = [("loss", "dropped", "extract", OTHER)]
    assert parsing(json.dumps({"plan": PLAN, "ferry": OTHER}), {"plan": PLAN}) == lost
    assert parsing(f'{{"n": "seven", ferry": "{OTHER}"}}', {"n": "seven"}) == lost
    assert parsing('{"tank": "north", "urgent": true}', {"tank": "north"}) == [("loss", "dropped", "extract", "true")]


@pytest.mark.parametrize(
    ("reply", "result"),
    [
        ({"plan": PLAN, "ferryNote": OTHER}, {"plan": PLAN, "ferry_note": OTHER}),
        ({"day": "the ninth of May next year", "n": 4}, {"day": "2031-05-09", "n": 4}),
        ({"plan": PLAN, "isUrgent": True}, {"plan": PLAN, "is_urgent": True}),
        ({"plan": PLAN, "why": OTHER}, PLAN),
        ({"plan": PLAN, "extra": None}, {"plan": PLAN}),
    ],
)
def test_a_field_that_is_renamed_converted_or_picked_is_not(reply, result):
    assert parsing(json.dumps(reply), result) == []


def test_a_field_outside_the_schema_that_the_client_sent_is_lost():
    request = {"response_format": {"json_schema": {"schema": {"properties": {"plan": {}}}}}}
    reply = json.dumps({"plan": PLAN, "ferry": OTHER})
    trace = Builder().call(ASK, reply, request=request).call(f"Do this: {PLAN}")
    assert trace.verdicts() == [("loss", "dropped", "chat", OTHER)]
    assert Builder().call(ASK, reply, request=request).call(f"Do this: {reply}").verdicts() == []


def test_an_argument_that_the_tool_does_not_take_is_lost():
    with (trace := Builder()).inside("agent", role="agent"):
        trace.call(ASK, asks(drain={"tank": "north", "slowly": True}))
        trace.tool("drain", "ok", input={"tank": "north"}, call_id="drain")
    assert trace.verdicts() == [("loss", "dropped", "agent", "true")]


@pytest.mark.parametrize(("role", "severity"), [("agent", "loss"), ("container", "note")])
def test_a_request_that_reaches_no_prompt(role, severity):
    with (trace := Builder()).inside("app", {"messages": [{"role": "user", "content": ASK}]}, role=role):
        trace.call([Message("system", "You look after the works.")])
    assert trace.verdicts() == [(severity, "dropped", None, ASK)]


def test_a_system_message_of_the_input_that_reaches_no_prompt_is_a_note():
    given = [{"role": "system", "content": OTHER}, {"role": "user", "content": ASK}]
    assert Builder().step("app", given, prompts=[ASK], role="agent").verdicts() == [("note", "dropped", None, OTHER)]


def test_a_request_that_a_tool_loop_leaves_behind_is_a_note():
    with (trace := Builder()).inside("loop"):
        trace.call(ASK, asks(look={})).call([asks(look={}), answers("look", PLAN)])
    assert trace.verdicts() == [("note", "dropped", None, ASK)]


def test_a_parser_in_no_step_is_paired_with_the_reply_that_it_was_given():
    reply = json.dumps({"plan": PLAN, "ferry": OTHER})
    trace = Builder().agent("extract", ASK, reply).agent("other", "Anything else?", "No.")
    assert ("loss", "dropped", "extract", OTHER) in trace.step("P", reply, {"plan": PLAN}, role="parser").verdicts()


@pytest.mark.parametrize(("result", "lost"), [({"text": PLAN}, [OTHER]), ([{"text": PLAN}, {"text": OTHER}], [])])
def test_a_call_that_a_parser_passes_over_is_lost(result, lost):
    calls = tuple(ToolCall(f"call_{n}", "Remark", {"text": text}) for n, text in enumerate((PLAN, OTHER)))
    with (trace := Builder()).inside("extract"):
        trace.call(ASK, Message("assistant", "", calls)).step("Parser", output=result, role="parser")
    assert [json.loads(verdict[3])["text"] for verdict in finished(trace)] == lost


@pytest.mark.parametrize(("more", "lost"), [({}, [OTHER]), ({"additionalProperties": True}, [])])
def test_a_text_under_a_name_that_the_tool_does_not_declare_is_lost_though_the_history_shows_it(more, lost):
    request = {"tools": [{"function": {"name": "drain", "parameters": {"properties": {"tank": {}}, **more}}}]}
    arguments = {"tank": "north", "caution": OTHER}
    with (trace := Builder()).inside("agent", role="agent"):
        trace.call(ASK, asks(drain=arguments), request=request).tool("drain", "ok", input=arguments, call_id="drain")
        trace.call([ASK, asks(drain=arguments), answers("drain", "ok")])
    assert [verdict[3] for verdict in trace.verdicts()] == lost


def test_the_first_of_a_results_parts_is_no_pick():
    assert agent([OTHER, PLAN], OTHER).verdicts() == [("loss", "truncated", "look", PLAN)]


@pytest.mark.parametrize(("answer", "lost"), [(OTHER, [("loss", "dropped", "look", PLAN)]), (f"{PLAN} {OTHER}", [])])
def test_an_agent_that_ends_on_one_result_loses_its_sibling(answer, lost):
    with (trace := Builder()).inside("agent", output=answer, role="agent"):
        trace.call(ASK, asks(look={}, ferry={})).tool("look", PLAN, call_id="look").tool(
            "ferry", OTHER, call_id="ferry"
        )
    assert finished(trace) == lost


@pytest.mark.parametrize(
    ("wrote", "lost"),
    [({"messages": [{"type": "remove", "id": "1"}]}, [("loss", "dropped", "look", PLAN)]), ({"is_safe": True}, [])],
)
def test_a_step_that_only_edits_the_conversation_is_no_reader_of_a_result(wrote, lost):
    trace = Builder()
    with trace.inside("model"):
        trace.call(ASK, asks(look={}))
    trace.tool("look", PLAN, call_id="look").step("tidy", {"messages": [{"type": "tool", "content": PLAN}]}, wrote)
    assert trace.step("model", prompts=[ASK]).verdicts() == lost


@pytest.mark.parametrize("output", [PLAN, {"messages": [{"type": "ai", "content": PLAN}]}])
def test_an_agents_last_message_must_be_heard_by_its_caller(output):
    with (trace := Builder()).inside("boss", role="agent"):
        trace.call(ASK, asks(ask={}))
        with trace.inside_tool("ask", "done", call_id="ask"), trace.inside("clerk", output=output, role="agent"):
            trace.call("The procedure?", PLAN)
        trace.call([ASK, asks(ask={}), answers("ask", "done")])
    assert trace.verdicts() == [("loss", "dropped", "clerk", PLAN)]


def test_a_report_that_tells_nothing_of_its_results_omits_them():
    report = "I have completed the job, as you will see above."
    with (trace := Builder()).inside("boss", role="agent"):
        trace.call(ASK, asks(ask={}))
        with trace.inside_tool("ask", report, call_id="ask"), trace.inside("clerk", output=report, role="agent"):
            trace.call("Look.", asks(look={})).tool("look", OTHER, call_id="look")
            trace.call(["Look.", asks(look={}), answers("look", OTHER)], report)
        trace.call([ASK, asks(ask={}), answers("ask", report)])
    assert [(f.kind, f.step, f.lost) for f in trace.findings()] == [("omitted", "clerk", OTHER)]


@pytest.mark.parametrize(
    ("result", "arguments", "answer", "is_lost"),
    [
        (PLAN, {}, "The limit on calls was reached.", True),
        (PLAN, {}, PLAN, False),
        ("The message was sent to the keeper.", {}, "The limit on calls was reached.", False),
        (f"Saved: {PLAN}", {"text": PLAN}, "The limit on calls was reached.", False),
    ],
)
def test_a_run_that_ends_before_its_model_sees_a_result_loses_it(result, arguments, answer, is_lost):
    with (trace := Builder()).inside("agent", output=answer, role="agent"):
        trace.call(ASK, asks(look=arguments)).tool("look", result, input=arguments, call_id="look")
    assert returning(trace, answer) == [("loss", "look", PLAN)] * is_lost


def returning(builder, output):
    trace = builder.trace()
    root = replace(trace.root, output=output, span=replace(trace.root.span, end_ns=99))
    found = analyse(replace(trace, nodes=(root, *trace.nodes[1:]))).findings
    return [(f.severity, f.producer, f.lost) for f in found]


def test_a_step_that_runs_a_tool_itself_may_read_its_result():
    with (trace := Builder()).inside("count", output={"words": 52}):
        trace.call(ASK, asks(look={})).tool("look", PLAN, call_id="look")
    assert returning(trace, {"words": 52}) == []


@pytest.mark.parametrize(("closing", "lost"), [([], 0), ([{"type": "ai", "content": "The limit was reached."}], 1)])
def test_the_results_that_a_conversation_ends_on_are_its_answer(closing, lost):
    trace = Builder().call(ASK, asks(look={}, ferry={})).tool("look", PLAN, call_id="look")
    trace.tool("ferry", OTHER, call_id="ferry")
    results = [{"type": "tool", "content": text, "tool_call_id": "1"} for text in (PLAN, OTHER)]
    assert len(returning(trace, {"messages": results + closing})) == lost


@pytest.mark.parametrize(("kept", "notes"), [(200, [("note", "truncated", "look")]), (None, [])])
def test_a_result_that_was_never_recorded_and_whose_json_breaks_off_is_a_note(kept, notes):
    result = json.dumps({"plan": PLAN, "note": "a { is left open here"})[:kept]
    trace = Builder().call(ASK, asks(look={})).call([ASK, asks(look={}), answers("look", result)])
    assert [verdict[:3] for verdict in trace.verdicts()] == notes


@pytest.mark.parametrize(("more", "is_unseen"), [([], True), (["And the south tank?"], False)])
def test_a_result_in_the_history_of_an_earlier_turn_is_no_tool_that_this_turn_ran_unseen(more, is_unseen):
    trace = Builder().step("chat", prompts=[[ASK, asks(look={}), answers("look", PLAN), *more]])
    assert any("what tools returned" in each.what for each in trace.analysis().coverage.blind_spots) == is_unseen
