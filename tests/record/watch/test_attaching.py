"""Which cuts are stored, and what is stored of them."""

from tests.record.reading import journal_text, spans
from tests.record.watch.watching import short

TICKET = "My lamp arrived with a cracked shade, and the box was soaked through. The order number is 5013, from May."
REVIEWS = [
    "The contract lets the supplier raise its prices at any time without notice.",
    "The budget has no room for the second year of the maintenance agreement.",
    "The design keeps every password in a table that all employees can read.",
]


def test_a_cut_holds_its_line_its_two_sides_and_who_called(project):
    source = f"""
        def clip(text):
            return text[:40].strip()
        def answer(ticket):
            ask("Answer this: " + clip(ticket))
        answer({TICKET!r})
    """
    project.write(source).exec()
    [cut] = project.observations()
    assert (short(cut.source), cut.function, cut.callers) == (project.line("[:40]"), "clip", ("clip", "answer"))
    assert (cut.code, cut.expression) == ("return text[:40].strip()", "text[:40]")
    assert (cut.whole, cut.kept, cut.limit, cut.length) == (TICKET, TICKET[:40], 40, len(TICKET))


def test_a_slice_for_a_log_is_not_blamed_for_a_prompt_that_begins_the_same(project):
    source = f"""
        ticket = {TICKET!r}
        print("working on", ticket[:30], file=LOG)
        print("working on", ticket[:60], file=LOG)
        prompt = "Answer this: " + ticket[:60]  # the cut
        print("sending", ticket[:60], file=LOG)
        ask(prompt)
    """
    project.write(source).exec()
    assert project.cuts() == [project.line("# the cut")]


def test_a_limit_that_was_not_reached_is_listed_with_the_longest_text(project):
    source = f"""
        def answer(ticket, history):
            print("working on", ticket[:900], file=LOG)
            if len(history) > 20:
                history = history[-20:]
            ask([*history, {{"role": "user", "content": "Answer this: " + ticket[:4000]}}])
        for ticket in ({TICKET[:50]!r}, {TICKET!r}):
            answer(ticket, [{{"role": "user", "content": "Good morning, is anybody there to help me?"}}])
    """
    project.write(source).exec()
    checked = project.check()
    limits = {(short(each["source"]), each["limit"], each["longest"]) for each in checked["limits"]}
    assert limits == {(project.line("[:4000]"), 4000, len(TICKET)), (project.line("[-20:]"), 20, 1)}
    assert checked["findings"] == []


def test_a_test_of_length_that_does_not_guard_the_slice_is_not_its_limit(project):
    source = f"""
        def answer(ticket):
            if len(ticket) > 90_000:
                return
            ask("Answer this: " + ticket[:4000])
        answer({TICKET!r})
    """
    project.write(source).exec()
    assert [each["limit"] for each in project.check()["limits"]] == [4000]


def test_a_comment_accepts_the_cut_with_its_reason(project):
    source = f"""
        ask(
            "Give this a title: " + {TICKET!r}[:40]
        )  # handoff: ok, a title needs no more
    """
    project.write(source).exec()
    assert [cut.accepted for cut in project.observations()] == ["a title needs no more"]
    assert project.losses() == []


def test_a_secret_on_a_watched_line_is_masked(project):
    key, password = "sk-q7Xw3kLp0Zr8Vb2NmQ4t", "Tr0ub4dor-and-3"
    source = f"""
        def sign(text, api_key, password): return text
        ask(sign({TICKET!r}, "{key}", password="{password}")[:40])
    """
    project.write(source).exec()
    [cut] = project.observations()
    assert "sign(" in cut.code
    stored = str(spans(project.store)) + journal_text(project.store) + project.tool("check").stdout
    assert key not in stored
    assert password not in stored


def test_a_limit_that_one_trace_reached_without_a_loss_is_not_called_unreached(project):
    source = f"""
        for number, text in enumerate(["Where is my parcel from last week?", {TICKET!r}]):
            with ht.task(f"T{{number}}"):
                ask("Read this: " + text[:40])
                ask("And this: " + text[40:])
    """
    project.write(source).exec()
    assert (project.losses(), project.check()["limits"]) == ([], [])


def test_a_key_that_nothing_holds_is_a_loss_at_its_line(project):
    source = f"""
        def debate():
            return {{"transcript": ask("Argue against the deal.", {REVIEWS[0]!r})}}
        def judge(state):
            state.get("verbose", False)
            return ask("Judge this debate: " + state.get("minutes", ""))
        judge(debate())
    """
    project.write(source).exec()
    assert project.losses() == [("dropped", project.line('"minutes"'))]


def test_a_key_that_a_graph_does_not_declare_is_a_loss_in_its_first_node(project):
    source = f"""
        from typing import TypedDict
        from langgraph.graph import START, StateGraph
        class State(TypedDict):
            ticket: str
            answer: str
        def reply(state):
            return {{"answer": ask("Answer this: " + state.get("text", "") + state.get("answer", ""))}}
        StateGraph(State).add_node(reply).add_edge(START, "reply").compile().invoke({{"ticket": {TICKET!r}}})
    """
    project.write(source).exec()
    assert project.losses() == [("dropped", project.line('"text"'))]


def test_a_node_that_keeps_the_first_pages_and_the_start_of_each_has_both_losses(project):
    pages = [
        {"title": f"Page {n}", "body": " ".join(f"{review} ({n}.{m})" for m in range(6))}
        for n, review in enumerate(REVIEWS)
    ]
    source = f"""
        from typing import TypedDict
        from langgraph.graph import START, StateGraph
        class State(TypedDict):
            notes: str
        def gather(state):
            first = {pages!r}[:2]
            return {{"notes": "\\n".join(page["body"][:300] + " [cut]" for page in first)}}
        def write(state):
            ask("Write this up: " + state["notes"])
        StateGraph(State).add_sequence([gather, write]).add_edge(START, "gather").compile().invoke({{}})
    """
    project.write(source).exec()
    assert set(project.losses()) == {("truncated", project.line(cut)) for cut in ("[:2]", "[:300]")}


def test_an_unfilled_placeholder_is_a_loss_at_its_literal(project):
    source = f"""
        def audit():
            return ask("Audit the deal.".format(), {REVIEWS[0]!r})
        def decide(audit):
            ask("Be brief about {{audit}}.".format(audit="the deal"))
            return ask("Decide, given this audit: {{audit}}")
        decide(audit())
    """
    project.write(source).exec()
    assert project.losses() == [("dropped", project.line("Decide, given"))]


def test_a_template_that_is_given_a_whole_mapping_loses_only_a_reply_that_no_prompt_gets(project):
    source = f"""
        def review(number):
            return ask(f"Review part {{number}} of the deal.", {REVIEWS!r}[number])
        def decide(state):
            ask("Decide on the deal, given its price and its risks: {{price}}".format(**state))  # the cut
            ask("Write to the seller about the terms of the deal: {{terms}}".format_map(state))
        decide({{"price": review(0), "terms": review(1), "risks": review(2), "date": "the fourth of May, at nine"}})
    """
    project.write(source).exec()
    [loss] = [each for each in project.check()["findings"] if each["severity"] == "loss"]
    assert loss["source"].endswith(project.line("the cut"))
    assert REVIEWS[2][:30] in str(loss["lost"])


def test_only_the_last_of_several_replies_is_a_loss_and_the_latest_message_is_none(project):
    source = f"""
        def review(number):
            return ask(f"Review part {{number}} of the deal.", {REVIEWS!r}[number])
        def decide(reviews):
            return ask("Decide on these reviews: " + reviews[-1])  # the cut
        decide([review(number) for number in range(3)])

        def chat(messages, text):
            messages.append({{"role": "user", "content": text}})
            print(messages[-1]["content"], messages[0], file=LOG)
            messages.append({{"role": "assistant", "content": ask(messages, "You wrote as follows: " + text[::-1])}})
        with ht.task("chat"):
            messages = []
            for text in {REVIEWS!r}:
                chat(messages, text)
    """
    project.write(source).exec()
    assert project.losses() == [("truncated", project.line("# the cut"))]
    assert project.cuts() == [project.line("# the cut")]


def test_a_helper_that_is_busy_with_other_texts_still_gives_the_cut_that_matters(project):
    source = f"""
        def clip(text):
            return text[:40]
        for number in range(5000):
            clip(f"Row {{number}} of the import is as it should be, and needs no more work.")
        ask("Answer this: " + clip({TICKET!r}))
    """
    project.write(source).exec()
    assert [cut.whole for cut in project.observations()] == [TICKET]


def test_a_batch_that_is_cut_before_any_of_it_is_sent_is_found(project):
    source = """
        pages = [" ".join(textwrap.wrap(hashlib.sha512(b"%d" % n).hexdigest(), 8)) for n in range(3000)]
        short = [page[:90] for page in pages]
        ask("Sum this up: " + short[0])
    """
    project.write(source).exec()
    assert project.losses() == [("truncated", project.line("[:90]"))]


def test_a_stack_that_is_unwound_is_no_cut_and_a_list_that_is_trimmed_is(project):
    source = f"""
        stack, trimmed = list(enumerate({REVIEWS!r})), list({REVIEWS!r})[::-1]
        while stack[-1][0] >= 1:
            stack.pop()
        ask("Weigh this: " + stack[0][1])
        while len(trimmed) > 2:
            trimmed.pop()  # the cut
        ask("Weigh these: " + " ".join(trimmed))
    """
    project.write(source).exec()
    assert project.cuts() == [project.line("# the cut")]


def test_requests_side_by_side_each_get_their_own_cut_of_texts_that_begin_alike(project):
    source = f"""
        import threading
        together = threading.Barrier(4)
        def answer(n):
            with ht.task(str(n)):
                prompt = "Answer this: " + ({TICKET!r} + " More." * n)[:60]
                together.wait()
                ask(prompt)
        threads = [threading.Thread(target=answer, args=(n,)) for n in range(4)]
        [each.start() for each in threads], [each.join() for each in threads]
    """
    project.write(source).exec()
    cuts = {trace.task: [cut.whole for cut in trace.calls[0].observations] for trace in project.traces()}
    assert cuts == {str(n): [TICKET + " More." * n] for n in range(4)}


def test_threads_that_import_define_and_run_tools_at_once_never_trip_the_watch(project):
    source = """
import gc, sys, threading, time, types
class Litter:
    def __init__(self): self.me = self
    def __del__(self):
        time.sleep(0)
        Litter()
def serve(number):
    for turn in range(12):
        def lookup(order): return 'In the van.'
        history = [{"role": "user", "content": f"Where is order {number}-{turn}?"}]
        history.append(ask(history, tool_call("lookup", order=turn)))
        ask([*history, {"role": "tool", "tool_call_id": "call-1", "content": lookup(order=turn)}])
def churn():
    kept = deque(maxlen=50)
    for number in itertools.count():
        def lookup(order): return number
        kept.append(lookup)
        sys.modules[f"made_{number}"] = types.ModuleType("made")
        sys.modules.pop(f"made_{number - 100 + number % 2 * 99}", None)
        time.sleep(0.001)
threading.excepthook = lambda failure: print(repr(failure.exc_value))
threading.Thread(target=churn, daemon=True).start()
# A collection runs a finaliser, which lets another thread in, even in the middle of a built-in.
Litter(), gc.set_threshold(50, 10**6, 10**6), sys.setswitchinterval(1e-5)
threads = [threading.Thread(target=serve, args=[number]) for number in range(4)]
[each.start() for each in threads], [each.join() for each in threads]
gc.disable(), delattr(Litter, "__del__")
"""
    assert project.write(source).exec().stdout == ""
    assert sum(len(trace.calls) for trace in project.traces()) == 96


def test_a_cut_is_recorded_while_another_thread_is_halfway_through_an_import(project):
    source = f"""
import sys, types
ask("Say hello.")
for name in ("asyncio", "numpy"):
    sys.modules[name] = types.ModuleType(name)
class Note: pass
def triage(ticket, notes): ask(ticket[:40])
triage({TICKET!r}, [Note()])
"""
    assert "incomplete" not in project.write(source).exec().stderr
    assert [cut.whole for trace in project.traces() for call in trace.calls for cut in call.observations] == [TICKET]


def test_a_loop_that_asks_no_model_frees_what_it_assigns_over(project):
    source = """
        import dataclasses, weakref
        @dataclasses.dataclass
        class Batch:
            rows: list
        made = []
        def load():
            made.append(weakref.ref(batch := Batch([])))
            print(sum(each() is not None for each in made), end="")
            return [batch]
        ask("Is the pump running?")
        for _ in range(4):
            batches = load()
    """
    assert project.write(source).exec().stdout == "1222"


def test_the_places_of_the_programs_own_words_are_stored_as_numbers_that_no_rule_masks(project):
    source = f"ticket = {TICKET!r}\nask(f'Answer this for the shop: {{ticket.upper()}}')"
    project.write(source).exec(HANDOFF_TRACE_MASK=r"\d+")
    [call] = project.traces()[0].calls
    assert call.wording_in(call.messages[0].text) == [(0, len("Answer this for the shop:"))]


def test_a_line_that_cuts_before_its_functions_first_call_is_one_fault_in_every_round(project):
    source = f"""
        def build(text):
            excerpt = text[-60:]
            ask("Name some keywords for the search.")
            return f"Go on from here: {{excerpt}}"
        def draft(text):
            ask(build(text))
        def finish(): ask("File the chapter.")
        for chapter in ({TICKET!r}, {TICKET.upper()!r}):
            draft(chapter)
    """
    project.write(source).exec()
    assert [each["step"] for each in project.check()["findings"] if each["severity"] == "loss"] == ["build", "build"]


def test_one_line_that_cuts_for_two_steps_is_reported_as_one_cause(project):
    source = f"""
        def short(text): return text[:40]
        def plan(ticket): ask(f"Plan this: {{short(ticket)}}")
        def check(ticket): ask(f"Check this: {{short(ticket)}}")
        plan({TICKET!r}), check({TICKET.upper()!r})
    """
    report = project.write(source).exec().stderr
    assert (report.count("✗ loss"), report.count("Also there:"), report.count("At: ")) == (1, 1, 1)
    assert "2 losses from 1 cause" in report
