from handoff_trace.results.history import histories
from handoff_trace.results.reader import Results
from handoff_trace.spans import keys
from handoff_trace.spans.score import Score
from tests.viewer import samples
from tests.viewer.samples import Script, said


def moments_by_name(store):
    results = Results(store)
    return {history.name: history.moments for history in histories(next(results.analyses(results.runs()[0])))}


def test_a_value_lists_its_consumers_with_the_share_that_each_got(store):
    samples.relay(store)
    [plan] = moments_by_name(store)["planner"]
    assert plan.text == samples.plan_for("bakery")
    assert [(each.consumer, each.lossy, round(each.share * len(plan.text))) for each in plan.deliveries] == [
        ("executor", True, 60)
    ]


def test_each_write_to_a_key_has_its_writer_and_the_text_that_it_replaced(store):
    first, second = "Go north along the river, then east.", "Take the ferry, since the bridge is shut."
    with Script(store, "run") as run, run.task("ticket"):
        run.step("planner", {}, {"plan": first})
        run.step("reviser", {"plan": first}, {"plan": second})
    moments = moments_by_name(store)["plan"]
    assert [(each.step, each.before, each.text) for each in moments] == [
        ("planner", None, first),
        ("reviser", first, second),
    ]


def test_a_value_that_a_step_received_and_did_not_prompt_with_is_unread(store):
    plan = "Go north along the river, then east."
    with Script(store, "run") as run, run.task("ticket"):
        run.step("planner", {}, {"plan": plan})
        run.step("guard", {"plan": plan}, call=("Is the weather fine?", "Yes."))
        run.step("driver", {"plan": plan}, call=(f"Follow this: {plan}", "Done."))
    [moment] = moments_by_name(store)["plan"]
    assert [(each.consumer, each.is_unread) for each in moment.deliveries] == [("guard", True), ("driver", False)]


def test_a_turn_lists_no_intact_value_of_an_earlier_one(store):
    asked, replies = ("Why did the winch of the harbour stop?", "And what will its repair cost us?"), []
    with Script(store, "chat") as run:
        for text, reply in zip(asked, ("Its motor ran hot, and the guard tripped.", "About 900 euros."), strict=True):
            with run.span("step", "chat", {keys.CONVERSATION: "ann", keys.INPUT: text}):
                run.step("bot", call=([*replies, said("user", text)], reply))
            replies += [said("user", text), said("assistant", reply)]
    results = Results(store)
    second = list(results.analyses(results.runs()[0]))[1]
    assert "Its motor ran hot, and the guard tripped." in {value.text for value in second.ledger.values}
    assert not any("motor" in moment.text for history in histories(second) for moment in history.moments)


def test_an_answer_is_followed_through_the_steps_that_gave_one(store):
    with Script(store, "run") as run, run.task("ticket"):
        for name, answer in (("first", "rain"), ("second", "winch")):
            run.step(name, scores=[Score("cause", float(answer == "winch"), answer)])
    assert [(each.step, each.text, each.correct) for each in moments_by_name(store)["cause"]] == [
        ("first", "rain", False),
        ("second", "winch", True),
    ]
