"""Programs with no marks, each run in this process from a file of its own."""

import asyncio
import json
import runpy
import sys
import weakref

import httpx
import pytest

import handoff_trace as ht
from handoff_trace.dialects import read_trace
from handoff_trace.model.answer import answer_of
from handoff_trace.record.intervention import Intervention, intervening
from tests.integrations.model_server import completion
from tests.record.reading import script, spans

HELPER = """
    def ask(prompt):
        return post(URL, json=chat(prompt)).json()["choices"][0]["message"]["content"]
"""
ASYNC_HELPER = """
    import asyncio
    async def ask(prompt):
        return (await apost(URL, json=chat(prompt))).json()["choices"][0]["message"]["content"]
"""


def answer(request):
    prompt = json.loads(request.content)["messages"][-1]["content"]
    return httpx.Response(200, json=completion({"content": f"{prompt[::-1]} is what the model has to say."}))


async def answer_later(request):
    await asyncio.sleep(0.001)
    return answer(request)


@pytest.fixture
def run(tmp_path, store):
    """Gives the traces of a program's calls."""
    names = {
        "URL": "http://127.0.0.1/chat/completions",
        "chat": lambda prompt: {"model": "m", "messages": [{"role": "user", "content": prompt}]},
    }

    def traces_of(source):
        ht.init(report=False)
        clients = {
            "post": httpx.Client(transport=httpx.MockTransport(answer)).post,
            "apost": httpx.AsyncClient(transport=httpx.MockTransport(answer_later)).post,
        }
        with ht.run("program"):
            runpy.run_path(str(script(tmp_path, source)), names | clients, "__main__")
        found = spans(store)
        ids = dict.fromkeys(span.trace_id for span in spans(store, "llm"))
        return [read_trace([span for span in found if span.trace_id == each]) for each in ids]

    return traces_of


def steps(traces):
    return [[trace.step_of(call).name for call in trace.calls] for trace in traces]


def test_a_call_belongs_to_the_function_behind_a_shared_helper_with_its_line_and_arguments(run, tmp_path):
    [trace] = run(f"""{HELPER}
    def plan(job, client=post):
        return ask(f"Plan this: {{job}}")
    def review(text):
        return [ask(text) for _ in range(2)]
    review(plan("a move"))
    """)
    assert [(step.name, step.role, len(trace.calls_of(step))) for step in trace.steps] == [
        ("plan", "function", 1),
        ("review", "function", 2),
    ]
    assert [call.source for call in trace.calls] == [f"{tmp_path / 'app.py'}:{line}" for line in (6, 8, 8)]
    assert (trace.steps[0].input, trace.steps[0].status) == ({"job": "a move"}, "ok")


@pytest.mark.parametrize(
    ("source", "names"),
    [
        # Only one function uses it.
        (f"{HELPER}\n    def main(): ask('Say hello')\n    main()", ["ask"]),
        # It is handed about as a setting, and given the whole prompt.
        (
            f"""{HELPER}
    def extract(settings): settings["model"]("Name the people")
    def report(settings): settings["model"]("Write the report")
    extract({{"model": ask}}); report({{"model": ask}})""",
            ["extract", "report"],
        ),
        # It writes its own prompt, however many functions use it.
        (
            """
    def summarise(text): post(URL, json=chat(f"Summarise this: {text}"))
    def nightly(text): summarise(text)
    def on_demand(text): summarise(text)
    nightly("x")""",
            ["summarise"],
        ),
        # A decorated helper in a class, with a private helper and words of its own.
        (
            """
    def retrying(function):
        def wrapper(*args): return function(*args)
        return wrapper
    class Model:
        def _send(self, prompt): post(URL, json=chat(prompt))
        @retrying
        def complete(self, prompt): self._send(prompt + " Reply in JSON.")
    def plan(): Model().complete("Plan the move")
    def review(): Model().complete("Review the plan")
    plan(); review()""",
            ["plan", "review"],
        ),
        (
            f"""{HELPER}
    class Planner:
        def run(self): ask("Plan the move")
    class Critic:
        def run(self): ask("Review the plan")
    Planner().run(); Critic().run()""",
            ["Planner.run", "Critic.run"],
        ),
        # The program's own model client, which a library calls.
        (
            """
    import functools
    class HostedModel:
        def __call__(self, prompt): post(URL, json=chat(prompt))
    class Outliner:
        def forward(self, topic): functools.reduce(lambda _, text: HostedModel()(text), [topic], None)
    Outliner().forward("Tides")""",
            ["Outliner"],
        ),
        # A shared helper with helpers of its own, whose callers have their prompts written elsewhere.
        (
            """
    def send(request): post(URL, json=request)
    def complete(prompt): send(chat(prompt))
    def worded(*words): return " ".join(words)
    def sample(): complete(worded("Write", "a", "passage"))
    def vote(): complete(worded("Choose", "the", "best"))
    sample(); vote()""",
            ["sample", "vote"],
        ),
        # A shared helper with a system message of its own, beside a step that has a function lay out its documents.
        (
            """
    def complete(prompt): post(URL, json=chat(f"You are helpful.\\n{prompt}"))
    def summarise(text): post(URL, json=chat(f"Summarise these documents: {text}"))
    def wording(job): return f"Write the next paragraph of {job}"
    def laid_out(page): return f"Page one: {page}"
    def draft(): complete(wording("a novel")), summarise(laid_out("x"))
    def revise(): complete("x"), summarise("x")
    draft()""",
            ["draft", "summarise"],
        ),
        # A client whose log line has a word of the prompt.
        (
            """
    class ChatClient:
        def send(self, text): note = f"Waiting {len(text)} seconds"; post(URL, json=chat(text))
    def advise(): ChatClient().send("Advise a guest. Waiting is not allowed.")
    advise()""",
            ["advise"],
        ),
        # An engine that is handed about, and operations that a base class calls.
        (
            """
    class Engine:
        def __call__(self, prompt, **more): post(URL, json=chat(f"{more['system']}\\n{prompt}"))
    class Operation:
        def __call__(self, *args): self.forward(*args)
    class Grader(Operation):
        def forward(self, engine, text): engine(text, system="Mark it")
    class Solver(Operation):
        def forward(self, engine, text): engine(text, system="Do it")
    Solver()(Engine(), "What is two and two?"); Grader()(Engine(), "It is five.")""",
            ["Solver", "Grader"],
        ),
        # A function that writes its prompt in a script without spaces.
        (
            """
    def summarise(text): post(URL, json=chat(f"请总结以下的内容：{text}"))
    def first(): summarise("x")
    def second(): summarise("y")
    first()""",
            ["summarise"],
        ),
        # A model in another sense, which writes its prompt.
        (
            """
    class ThreatModel:
        def assess(self, plan): post(URL, json=chat(f"List the threats to {plan}"))
    def main(): ThreatModel().assess("the move")
    main()""",
            ["assess"],
        ),
        # Agents of one class, each with a name.
        (
            """
    class Agent:
        def __init__(self, name): self.name = name
        def run(self, text): post(URL, json=chat(text))
    def main(): Agent("planner").run("Plan the move"), Agent("critic").run("Review the plan")
    main()""",
            ["planner", "critic"],
        ),
        # An agent that works from its memory, and one whose methods are steps of their own.
        (
            """
    class CodeAgent:
        def think(self): post(URL, json=chat(self.memory))
        def solve(self, job): self.memory = job; self.think(); self.think()
    class ResearchAgent:
        name = "researcher"
        def canvass(self, job): post(URL, json=chat(f"Plan this: {job}"))
    CodeAgent().solve("Fix it"); ResearchAgent().canvass("a survey")""",
            ["CodeAgent", "CodeAgent", "canvass"],
        ),
        ("post(URL, json=chat('One'))\npost(URL, json=chat('Two'))", ["app.py", "app.py"]),
    ],
)
def test_a_step_has_the_name_that_its_author_would_give_it(run, source, names):
    assert steps(run(source)) == [names]


def test_a_helper_is_shared_between_modules_too(run, tmp_path, monkeypatch):
    script(tmp_path, "def ask(post, url, request): post(url, json=request)", "model_access.py")
    reviewing = "import functools\nfrom model_access import ask\nask = functools.partial(ask)\n"
    script(tmp_path, reviewing + "def review(*given): ask(*given)", "reviewing.py")
    monkeypatch.syspath_prepend(tmp_path)
    source = """
    import model_access, reviewing
    def plan(): model_access.ask(post, URL, chat("One"))
    plan(); reviewing.review(post, URL, chat("Two"))
    """
    assert steps(run(source)) == [["plan", "review"]]


def test_a_function_writes_the_template_that_it_takes_from_a_module(run, tmp_path, monkeypatch):
    script(tmp_path, "PLAN = 'Plan this job: {}'", "wordings.py")
    monkeypatch.syspath_prepend(tmp_path)
    source = """
    import wordings
    def complete(prompt): post(URL, json=chat(f"You are helpful. {prompt}"))
    def plan(): complete(wordings.PLAN.format("a move"))
    def review(): complete("x")
    plan()
    """
    assert steps(run(source)) == [["plan"]]


def test_functions_of_one_name_in_two_modules_are_two_steps(run, tmp_path, monkeypatch):
    for module in ("outlining", "drafting"):
        script(tmp_path, "def work(post, url, request): post(url, json=request)", f"{module}.py")
    monkeypatch.syspath_prepend(tmp_path)
    source = """
    import outlining, drafting
    outlining.work(post, URL, chat("One")); drafting.work(post, URL, chat("Two"))
    """
    assert steps(run(source)) == [["outlining.work", "drafting.work"]]


TWO_STEPS = f"""{HELPER}
    def triage(ticket): return ask(f"Triage this: {{ticket}}")
    def reply(label): return ask(f"Reply to this: {{label}}")
"""


def test_each_turn_of_a_loop_over_inputs_is_a_trace(run):
    assert steps(run(f"{TWO_STEPS}\n    for ticket in 'abc': reply(triage(ticket))")) == [["triage", "reply"]] * 3


def test_map_and_reduce_stay_whole(run):
    source = f"""{TWO_STEPS}
    text = reply(" ".join([triage(part) for part in "ab"]))
    """
    assert steps(run(source)) == [["triage", "triage", "reply"]]


BRANCHES = f"""{TWO_STEPS}
    import asyncio
    from concurrent.futures import ThreadPoolExecutor
    async def vote(part): return (await apost(URL, json=chat(f"Vote on this: {{part}}"))).text
    async def gathered(parts): return await asyncio.gather(*map(vote, parts))
    async def grouped(parts):
        async with asyncio.TaskGroup() as group: votes = [group.create_task(vote(part)) for part in parts]
        return await apost(URL, json=chat(f"Count these: {{[each.result() for each in votes]}}"))
    async def as_they_come(parts):
        for each in asyncio.as_completed([vote(part) for part in parts]): last = await each
        return last
    async def in_turn(parts):
        for each in [asyncio.create_task(vote(part)) for part in parts]: last = await each
        return decide(last)
    def pooled(job, parts): return list(ThreadPoolExecutor(2).map(job, parts))
    def handed(part): return asyncio.to_thread(triage, part)
    def handle(part): return reply(triage(part))
    def decide(found): return ask(f"Decide on these: {{found}}")
"""


@pytest.mark.parametrize(
    ("source", "calls"),
    [
        ("decide(asyncio.run(gathered('abc')))", [4]),
        ("asyncio.run(grouped('abc'))", [4]),
        ("asyncio.run(in_turn('abc'))", [4]),
        ("async def main(): decide(await as_they_come('abc'))\n    asyncio.run(main())", [4]),
        ("decide(pooled(triage, 'abc'))", [4]),
        ("async def main(): decide(pooled(triage, 'abc'))\n    asyncio.run(main())", [4]),
        ("async def main(): decide(await asyncio.gather(*map(handed, 'abc')))\n    asyncio.run(main())", [4]),
        ("decide(pooled(handle, 'abc'))", [7]),
        ("def outer(part): return decide(part)\n    decide(pooled(outer, 'abc'))", [4]),
        ("for parts in ('abc', 'de'): decide(pooled(triage, parts))", [4, 3]),
        # No model is asked afterwards, or only about each result, or for more jobs of the same kind.
        ("for each in pooled(handle, 'ab'): decide(len(each))", [2, 2, 2]),
        ("pooled(decide, map(len, pooled(handle, 'ab')))", [2, 2, 1, 1]),
        ("print(asyncio.run(gathered('abc')))", [1, 1, 1]),
        ("print(asyncio.run(as_they_come('abc')))", [1, 1, 1]),
        ("pooled(triage, 'ab'); decide('another job')", [1, 1, 1]),
        ("pooled(handle, 'ab'); pooled(handle, 'c')", [2, 2, 2]),
    ],
)
def test_branches_that_begin_a_job_share_its_trace_and_independent_jobs_do_not(run, source, calls):
    assert [len(trace.calls) for trace in run(f"{BRANCHES}\n    {source}")] == calls


def test_a_step_that_joins_the_work_of_several_traces_says_that_not_all_was_seen(run):
    traces = run(f"{BRANCHES}\n    decide([(triage(part), reply(part)) for part in ('The first part', 'The second')])")
    assert [step.name for trace in traces for step in trace.steps if step.unseen] == ["decide"]


def test_a_loop_that_feeds_on_its_replies_stays_whole(run):
    source = f"{TWO_STEPS}\n    text = 'a'\n    for _ in range(2): text = reply(triage(text))"
    assert steps(run(source)) == [["triage", "reply"] * 2]


def test_a_loop_that_feeds_on_the_middle_of_a_reply_stays_whole(run):
    source = f"""{TWO_STEPS}
    feedback = "none yet"
    for turn in range(2):
        triage(feedback)
        feedback = reply(" ".join(f"finding {{n}} of turn {{turn}}" for n in range(12)))[30:-60]
    """
    assert steps(run(source)) == [["triage", "reply"] * 2]


def test_with_known_tasks_each_has_its_trace_whatever_the_order(run):
    class Tasks(Intervention):
        def task_of(self, text):
            return next((task for task in ("T-1", "T-2") if task in text), None)

    source = f"{TWO_STEPS}\n    for step in (triage, reply):\n        for ticket in ('T-1', 'T-2'): step(ticket)"
    with intervening(Tasks()):
        assert steps(run(source)) == [["triage", "reply"]] * 2


def test_a_function_that_loops_over_inputs_is_not_given_all_of_them_as_one_traces_input(run):
    traces = run("""
    def main(tickets):
        for ticket in tickets:
            post(URL, json=chat(f"Triage this: {ticket}"))
            post(URL, json=chat(f"Reply to this: {ticket}"))
    main(["a", "b"])
    """)
    assert [[isinstance(step.input, dict) for step in trace.steps] for trace in traces] == [[False], [False]]


def test_concurrent_threads_never_mix(run):
    source = f"""{TWO_STEPS}
    import threading
    together = threading.Barrier(3)
    def handle(ticket):
        label = triage(ticket)
        together.wait()
        reply(label)
    threads = [threading.Thread(target=handle, args=(ticket,)) for ticket in "abc"]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    """
    traces = run(source)
    assert steps(traces) == [["triage", "reply"]] * 3
    assert all(trace.calls[0].reply in trace.calls[1].messages[0].text for trace in traces)


def test_concurrent_tasks_never_mix_and_keep_the_tasks_that_they_wait_for(run):
    source = f"""{ASYNC_HELPER}
    async def plan(job): return await asyncio.wait_for(ask(f"Plan this: {{job}}"), 9)
    async def work(job): return await ask(f"Work on this: {{job}}")
    async def handle(job):
        await plan(job)
        await asyncio.gather(work(job), work(job))
    async def main(): await asyncio.gather(handle("a"), handle("b"))
    asyncio.run(main())
    """
    traces = run(source)
    assert steps(traces) == [["plan", "work", "work"]] * 2
    assert [{call.messages[0].text[-1] for call in trace.calls} for trace in traces] == [{"a"}, {"b"}]


def test_a_shared_helper_that_is_handed_to_a_pool_works_for_the_function_that_handed_it(run):
    source = f"""{HELPER}
    from concurrent.futures import ThreadPoolExecutor
    def take_notes(parts): return list(ThreadPoolExecutor(2).map(ask, parts))
    def combine(notes): return ask(f"Combine these: {{notes}}")
    combine(take_notes(["The first part", "The second part"]))
    """
    assert steps(run(source)) == [["take_notes", "take_notes", "combine"]]


def test_a_call_on_a_librarys_own_thread_has_the_line_that_waits_for_the_library(run, tmp_path, monkeypatch):
    (packages := tmp_path / "site-packages").mkdir()
    library = """
    from concurrent.futures import ThreadPoolExecutor
    import handoff_trace as ht
    def ask(prompt):
        with ht.llm_call({"model": "scripted", "prompt": prompt}) as call:
            call.reply("Noted.")
    def side_by_side(*prompts): list(ThreadPoolExecutor(2).map(ask, prompts))
    """
    script(packages, library, "flows.py")
    monkeypatch.syspath_prepend(packages)
    traces = run("    import flows\n    flows.side_by_side('The first part', 'The second part')")
    [source] = {node.source for trace in traces for node in (*trace.calls, *trace.steps)}
    assert "site-packages" not in source


def test_calls_on_a_librarys_own_threads_are_those_of_the_function_that_waits(run, tmp_path, monkeypatch):
    library = """
    from concurrent.futures import ThreadPoolExecutor
    def make_request(send): send()
    def batch(*sends): list(ThreadPoolExecutor(1).map(make_request, sends))
    """
    (tmp_path / "site-packages").mkdir()
    script(tmp_path / "site-packages", library, "acme_batches.py")
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    traces = run("""
    from functools import partial
    from acme_batches import batch
    class LM:
        def complete(self, *texts): batch(*(partial(post, URL, json=chat(text)) for text in texts))
    def evaluate(): LM().complete("snow", "huts")
    evaluate()
    """)
    assert steps(traces) == [["evaluate", "evaluate"]]


def test_branches_share_a_trace_where_a_method_with_a_comprehension_joins_them(run, tmp_path, monkeypatch):
    joining = "class Panel:\n    def conclude(self, found): return self.ask(' '.join([each for each in found]))"
    script(tmp_path, joining, "panel.py")
    monkeypatch.syspath_prepend(tmp_path)
    source = f"{BRANCHES}\n    from panel import Panel\n    Panel.ask = staticmethod(ask)"
    source += "\n    Panel().conclude(pooled(triage, 'abc'))"
    assert [len(trace.calls) for trace in run(source)] == [4]


def test_a_call_in_a_tool_that_is_in_no_step_is_known_by_the_tool(run):
    [trace] = run(f"{TWO_STEPS}\n    import handoff_trace as ht\n    ht.tool('consult')(triage)('a')")
    assert trace.name_of(trace.calls[0]) == "consult"


def test_work_handed_to_a_thread_with_a_whole_reply_stays_in_the_trace(run):
    source = f"""{TWO_STEPS}
    from concurrent.futures import ThreadPoolExecutor
    ThreadPoolExecutor().submit(reply, triage("a")).result()
    """
    assert steps(run(source)) == [["triage", "reply"]]


def test_each_job_of_a_pools_thread_is_a_trace(run):
    source = f"""{TWO_STEPS}
    from concurrent.futures import ThreadPoolExecutor
    pool = ThreadPoolExecutor(1)
    pool.submit(triage, "a").result(), pool.submit(reply, "b").result()
    """
    assert steps(run(source)) == [["triage"], ["reply"]]


def test_a_call_in_a_marked_step_gets_its_line_and_no_other_step(run):
    [trace] = run(f"{TWO_STEPS}\n    import handoff_trace as ht\n    with ht.step('marked'): triage('a')")
    assert ([step.name for step in trace.steps], trace.calls[0].source[-8:]) == (["marked"], "app.py:5")


def test_a_functions_variables_die_when_it_returns_and_its_debugger_goes_on():
    class Resource:
        pass

    lines, post = [], httpx.Client(transport=httpx.MockTransport(answer)).post

    def work():
        resource = Resource()
        post("http://127.0.0.1/chat/completions", json={"model": "m", "messages": [{"content": "Hi"}]})
        return weakref.ref(resource)

    def debugger(frame, event, argument):
        if frame.f_code is work.__code__:
            lines.append(event)
            return debugger
        return None

    ht.init(report=False)
    outer = sys.gettrace()
    sys.settrace(debugger)
    try:
        resource = work()
    finally:
        sys.settrace(outer)
    assert (resource(), lines) == (None, ["call", "line", "line", "line", "return"])


SERVER = """
    import asyncio, threading
    import handoff_trace as ht
    histories = {}
    def send(messages, **more):
        return post(URL, json={"model": "m", "messages": messages, **more}).json()["choices"][0]["message"]
    def turn(user, text):
        history = histories.setdefault(user, [])
        history.append({"role": "user", "content": text})
        history.append(send(history[-3:]))
        return history[-1]["content"]
    def on_a_thread(handle, *given):
        thread = threading.Thread(target=handle, args=given)
        thread.start(), thread.join()
    TURNS = [(user, f"Question {n} of {user}") for n in range(3) for user in ("ana", "ben")]
"""


def conversations(traces):
    """For each trace, the place of the first trace of its conversation."""
    ids = [trace.conversation for trace in traces]
    return [ids.index(each) if each else None for each in ids]


@pytest.mark.parametrize(
    "serving",
    [
        "for each in TURNS: on_a_thread(turn, *each)",
        "async def handle(each): turn(*each)\n"
        "    async def main():\n"
        "        for each in TURNS: await asyncio.wait([asyncio.create_task(handle(each))])\n"
        "    asyncio.run(main())",
        "for each in TURNS:\n        with ht.task('turn'): turn(*each)",
    ],
)
def test_the_turns_of_each_user_are_one_conversation_wherever_they_are_served(run, serving):
    assert conversations(run(f"{SERVER}\n    {serving}")) == [0, 1] * 3


def test_users_that_one_loop_serves_in_turn_are_told_apart(run):
    traces = run(f"{SERVER}\n    for each in TURNS: turn(*each)")
    later = [{call.messages[-1].text[-3:] for call in trace.calls} for trace in traces[1:]]
    assert (later, conversations(traces[1:])) == ([{"ana"}, {"ben"}] * 2, [0, 1] * 2)


def test_a_chat_in_one_loop_stays_one_trace(run):
    traces = run(f"{SERVER}\n    for each in TURNS[::2]: turn(*each)")
    assert [(len(trace.calls), trace.conversation) for trace in traces] == [(3, None)]


def test_users_who_open_alike_and_get_the_same_reply_have_a_conversation_each(run):
    source = f"{SERVER}\n    for each in [('ana', 'Hi'), ('ben', 'Hi'), *TURNS]: on_a_thread(turn, *each)"
    assert conversations(run(source)) == [0, 1] * 4


def test_a_history_that_is_written_into_one_prompt_is_followed_too(run):
    source = f"""{SERVER}
    def handle(user, text):
        histories[user] = histories.get(user, "") + f"User: {{text}}\\n"
        histories[user] += send(chat(histories[user][-150:])["messages"])["content"]
    for each in TURNS[:4]: on_a_thread(handle, *each)
    """
    assert conversations(run(source)) == [0, 1] * 2


def test_requests_that_share_only_their_examples_are_no_conversation(run):
    source = f"""{SERVER}
    EXAMPLE = [*chat("The parcel never arrived here.")["messages"], {{"role": "assistant", "content": "delivery"}}]
    def handle(user, text): send(EXAMPLE + chat(text)["messages"])
    for each in TURNS[:3]: on_a_thread(handle, *each)
    """
    assert conversations(run(source)) == [None] * 3


@pytest.mark.parametrize(
    "serving",
    [
        "for user, text in TURNS: send(chat(text)['messages'], user=user)",
        "for user, text in TURNS:\n        with ht.task('turn', conversation=user): turn('all', text)",
    ],
)
def test_ids_come_before_what_a_prompt_carries(run, serving):
    assert [trace.conversation for trace in run(f"{SERVER}\n    {serving}")] == ["ana", "ben"] * 3


def test_a_moderation_or_title_call_is_not_the_turns_answer(run):
    source = f"""{SERVER}
    def handle(user, text):
        send(chat(f"Is this safe? {{text}}")["messages"])
        send(chat(f"Give this a title: {{turn(user, text)}}")["messages"])
    for each in TURNS: on_a_thread(handle, *each)
    """
    traces = run(source)
    assert conversations(traces) == [0, 1] * 3
    assert [answer_of(trace).call for trace in traces] == [trace.calls[1] for trace in traces]


def test_work_that_a_strand_gives_to_a_pool_stays_in_its_trace_however_deep_its_calls(run):
    source = f"""{TWO_STEPS}
    from concurrent.futures import ThreadPoolExecutor
    def job(part): return reply(part)
    triage("a")
    list(ThreadPoolExecutor(2).map(job, "bc"))
    """
    assert steps(run(source)) == [["triage", "reply", "reply"]]


def test_agents_that_take_turns_in_one_loop_are_not_taken_for_users(run):
    source = f"""{SERVER}
    memories = {{role: [{{"role": "system", "content": f"You are the {{role}}."}}] for role in ("buyer", "seller")}}
    for memory in [*memories.values()] * 2:
        memory += chat(f"Your move, number {{len(memory)}}, as {{memory[0]['content']}}")["messages"]
        memory.append(send(memory))
    """
    assert [len(trace.calls) for trace in run(source)] == [4]


def test_debaters_with_no_instructions_who_answer_each_other_are_not_taken_for_users(run):
    source = f"""{SERVER}
    memories = [chat(f"Argue for option {{n}}, and give reasons.")["messages"] for n in range(3)]
    for turn in range(2):
        for n, memory in enumerate(memories):
            memory += chat(f"Another said: {{memories[n - 1][1]['content']}}")["messages"] if turn else []
            memory.append(send(memory))
    """
    assert [len(trace.calls) for trace in run(source)] == [6]


def test_a_librarys_agents_are_named_and_its_threads_share_the_callers_trace(run, tmp_path, monkeypatch):
    library = """
    from concurrent.futures import ThreadPoolExecutor
    class Agent:
        def __init__(self, name, send): self.name, self.send = name, send
        def run(self): self.send()
    def in_parallel(*agents): list(ThreadPoolExecutor(1).map(Agent.run, agents))
    """
    (tmp_path / "site-packages").mkdir()
    script(tmp_path / "site-packages", library, "acme_flows.py")
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    [trace] = run("""
    from functools import partial
    from acme_flows import Agent, in_parallel
    snow, huts, editor = (Agent(name, partial(post, URL, json=chat(name))) for name in ("snow", "huts", "editor"))
    in_parallel(snow, huts)
    editor.run()
    """)
    assert steps([trace]) == [["snow", "huts", "editor"]]
    assert trace.steps[-1].source == f"{tmp_path / 'app.py'}:6"


def test_a_librarys_agent_is_named_when_its_name_is_private_or_its_methods_are_functions(run, tmp_path, monkeypatch):
    library = """
    class Agent:
        def __init__(self, name, send): self._name, self.send = name, send
        def run(self): self.send()
    def run(agent): agent.send()
    """
    (tmp_path / "site-packages").mkdir()
    script(tmp_path / "site-packages", library, "acme_teams.py")
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    traces = run("""
    from functools import partial
    from acme_teams import Agent, run
    snow, huts = (Agent(name, partial(post, URL, json=chat(name))) for name in ("snow", "huts"))
    snow.run()
    run(huts)
    """)
    assert steps(traces) == [["snow", "huts"]]


def test_under_exec_a_librarys_threads_share_a_trace_even_if_they_make_the_first_calls(cli, store, tmp_path):
    library = """
    from concurrent.futures import ThreadPoolExecutor
    import httpx
    client = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, json={"choices": []})))
    def ask(text): client.post("http://127.0.0.1/chat/completions", json={"model": "m", "messages": [text]})
    def in_parallel(*texts): list(ThreadPoolExecutor(2).map(ask, [{"role": "user", "content": t} for t in texts]))
    """
    (tmp_path / "site-packages").mkdir()
    script(tmp_path / "site-packages", library, "acme_flows.py")
    program = f"""
    import sys
    sys.path.append({str(tmp_path / "site-packages")!r})
    import acme_flows
    acme_flows.in_parallel("snow", "huts")
    """
    cli("exec", "--", sys.executable, script(tmp_path, program))
    first, second = spans(store, "llm")
    assert first.trace_id == second.trace_id


def test_a_tool_on_another_thread_joins_the_trace_of_the_task_that_waits_for_it(run):
    [trace] = run(f"""{ASYNC_HELPER}
    import handoff_trace as ht
    async def fetch(query): return await asyncio.to_thread(ht.tool("search")(str.upper), query)
    async def main(): await asyncio.gather(fetch(await ask("Plan this")), fetch("b"))
    asyncio.run(main())
    """)
    assert [node.name for node in trace.nodes].count("search") == 2


WEB_APPS = {
    "starlette": """
    from starlette.applications import Starlette
    from starlette.background import BackgroundTask
    from starlette.responses import StreamingResponse
    from starlette.routing import Route
    from starlette.testclient import TestClient
    async def handle(request):
        moderate(text := (await request.body()).decode())
        return StreamingResponse(stream(text), background=BackgroundTask(title, text))
    with TestClient(Starlette(routes=[Route("/", handle, methods=["POST"])])) as client:
        for _, text in TURNS: client.post("/", content=text)
    """,
    "flask": """
    import flask
    app = flask.Flask("chat")
    @app.post("/")
    def handle():
        moderate(text := flask.request.get_data(as_text=True))
        response = flask.Response(stream(text))
        response.call_on_close(lambda: title(text))
        return response
    for _, text in TURNS: on_a_thread(lambda: app.test_client().post("/", data=text, buffered=True))
    """,
}


@pytest.mark.parametrize("framework", WEB_APPS)
def test_a_requests_handler_streamed_body_and_background_work_are_one_turn(run, framework):
    pytest.importorskip(framework)
    source = f"""{SERVER}
    def moderate(text): send(chat(f"Is this safe? {{text}}")["messages"])
    def stream(text): yield turn(text[-3:], text)
    def title(text): send(histories[text[-3:]][-2:] + chat("Give this a title.")["messages"])
    {WEB_APPS[framework]}"""
    traces = run(source)
    assert (conversations(traces), [len(trace.calls) for trace in traces]) == ([0, 1] * 3, [3] * 6)
    assert [answer_of(trace).call for trace in traces] == [trace.calls[1] for trace in traces]
