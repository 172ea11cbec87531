from handoff_trace.results.prompts import prompt_of, prompts_over_time
from handoff_trace.results.reader import Results
from tests.viewer import samples
from tests.viewer.samples import Script, asks, said, told


def prompts(store, conversation=None):
    results = Results(store)
    analyses = results.analyses(results.runs()[0])
    return list(prompts_over_time(each for each in analyses if each.trace.conversation == conversation))


def test_a_window_is_marked_at_the_turn_where_a_message_left(store):
    samples.chats(store)
    assert [[m.text for m in prompt.left] for prompt in prompts(store, "ann")] == [
        [],
        [],
        [samples.ALLERGY, "Noted 1."],
    ]


def test_a_long_agent_shows_its_tool_results_growing_cleared_and_summarised(store):
    samples.long_agent(store)
    own = [prompt for prompt in prompts(store) if prompt.step == "agent"]
    results = [sum(prompt.sizes[tool] for tool in samples.LOGS) for prompt in own]
    assert results[0] == results[-1] == 0 < results[1] < results[2]
    assert [(len(p.shortened), bool(p.left), p.summarised) for p in own[2:]] == [
        (0, False, False),
        (0, True, False),
        (0, True, True),
    ]


def test_calls_that_only_share_a_template_lose_no_context(store):
    with Script(store, "map") as run, run.task("only"):
        for chunk in ("north", "south"):
            run.step(
                "mapper", call=([said("system", "Count."), said("user", "Go on."), said("user", chunk)], chunk.upper())
            )
    assert not any(prompt.left for prompt in prompts(store))


def test_a_message_that_several_steps_answer_is_one_turn(store):
    histories = {"guard": [], "bot": []}
    with Script(store, "chat") as run, run.task("chat"):
        for question in ("Why did the winch stop?", "What will it cost?"):
            for step, history in histories.items():
                history.append(said("user", question))
                run.step(step, call=(history, reply := f"The {step} has read: {question.upper()}"))
                history.append(said("assistant", reply))
    assert [prompt.number for prompt in prompts(store)] == [1, 1, 2, 2]


def last_prompt(store):
    results = Results(store)
    analysis = next(results.analyses(results.runs()[0]))
    return prompt_of(analysis, analysis.trace.calls[-1])


def test_an_earlier_tool_call_is_absent_only_once_it_has_left_the_prompt(store):
    history = [said("user", "Find out why the winch of the harbour stopped at dawn.")]
    with Script(store, "agent") as run, run.task("winch"):
        for part in ("motor", "brake", "cable"):
            asked = asks(part, {"query": f"everything that the log of the {part} says about last night"})
            run.step("agent", call=(history, asked))
            history += [asked, told(part, samples.LOGS[part])]
        run.step("agent", call=([history[0], *history[3:]], "The motor overheated."))
    absent = " ".join(value.text for value in last_prompt(store).absent)
    assert ["motor" in absent, "brake" in absent, "cable" in absent] == [True, False, False]


def test_a_value_that_quotes_another_is_not_shown_as_cut(store):
    request = "Find out why the winch of the harbour stopped at dawn."
    plan = "Begin with the motor's log, and then ask the night shift what they heard."
    brief = f"Our foreman wants a full written report by noon. {plan} Send it to the office of the harbour master."
    with Script(store, "run") as run, run.task("winch", request):
        run.step("planner", call=(request, plan))
        run.step("briefer", {"plan": plan}, {"brief": brief})
        run.step("executor", {"brief": brief}, call=(f"Do it: {brief}", "Done."))
    prompt = last_prompt(store)
    assert {value.text: chars for value, chars in prompt.held} == {brief: len(brief), plan: len(plan)}
    assert not any(passage.cut_before or passage.cut_after for passage in prompt.passages[0])
