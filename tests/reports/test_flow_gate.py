"""The baseline on the flow. The models are scripted; those that `sample` say something else on every run."""

import json
import random
import subprocess
import sys

import pytest

import handoff_trace as ht
from handoff_trace.record.recorder import end_recordings
from handoff_trace.results.baseline.falls import TwoRuns
from handoff_trace.results.baseline.judging import judge_against
from handoff_trace.results.baseline.known import Baseline, KnownLoss, KnownRoute, KnownRun, KnownStep, KnownSupply
from handoff_trace.results.routes import checksum
from handoff_trace.results.settings import Tolerances

WORDS = ["".join(random.Random(number).choices("etaoinshrdlucmfwyp", k=7)) for number in range(3000)]
READER = """
import httpx

reply = {"model": "scripted", "choices": [{"message": {"role": "assistant", "content": "Noted."}}]}
client = httpx.Client(transport=httpx.MockTransport(lambda request: httpx.Response(200, json=reply)))

def ask(prompt):
    client.post("http://127.0.0.1/v1/chat/completions", json={"messages": [{"role": "user", "content": prompt}]})

def greet():
    ask("Say hello to the reader.")

def read():
    page = open("page.txt").read()
    ask(PROMPT)

greet()
read()
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def prose(seed, words=30):
    return " ".join(random.Random(str(seed)).choices(WORDS, k=words)).capitalize() + "."


def ask(step, prompt, reply):
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    with ht.step(step), ht.llm_call({"model": "scripted", "messages": messages}) as call:
        call.reply(reply)
    return reply


def debate(show="\n".join, *, sample=None, tasks=4, words=30, judge="judge", crash_at=None):
    """With `sample`, the number of rounds and the length of each argument vary."""
    dice = random.Random(sample)
    with ht.run("debate") as run:
        for number in range(tasks):
            if number == crash_at:
                raise KeyError("boom")
            with ht.task(f"T{number}", input=(motion := prose(number))):
                said = [
                    ask(
                        "debater",
                        f"Argue: {motion}",
                        prose((sample, number, turn), dice.randint(15, 60) if sample else words),
                    )
                    for turn in range(dice.randint(1, 4) if sample else 3)
                ]
                if judge:
                    ask(judge, f"Judge the motion: {motion}\n{show(said)}", prose((sample, number, "verdict")))
                ask("clerk", f"File the motion: {motion}", "Filed.")
    end_recordings()
    return run.id


def gate(cli, before, after, *options):
    before()
    assert cli("check", "--save-baseline", "known.json").exit_code == 0
    after()
    return cli("check", "--baseline", "known.json", *options)


@pytest.mark.parametrize("sample", [None, 1])
def test_a_consumer_that_now_gets_nothing_fails_the_gate(cli, sample):
    result = gate(cli, lambda: debate(sample=sample), lambda: debate(lambda _: "", sample=sample and 2))
    assert (result.exit_code, "judge got all of debater's replies, and now gets none" in result.stdout) == (1, True)


def test_json_gives_a_fall_to_only_the_last_value(cli):
    report = json.loads(gate(cli, debate, lambda: debate(lambda said: said[-1]), "--json").stdout)["baseline"]
    falls = [(fall["producer"], fall["consumer"], fall["before"], round(fall["after"], 2)) for fall in report["flow"]]
    assert (report["failed"], falls) == (True, [("debater", "judge", 1, 0.33)])


def test_a_producer_whose_only_consumer_is_gone_fails_the_gate(cli):
    result = gate(cli, debate, lambda: debate(judge=None))
    assert (result.exit_code, "debater's replies, and now nobody gets any" in result.stdout) == (1, True)


def test_a_renamed_consumer_passes(cli):
    assert gate(cli, debate, lambda: debate(judge="referee")).exit_code == 0


def test_the_tolerance_can_be_set(cli, tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.handoff-trace.baseline]\nflow_falls = 50")
    assert (
        json.loads(gate(cli, debate, lambda: debate(lambda said: "\n".join(said[1:])), "--json").stdout)["baseline"][
            "flow"
        ]
        == []
    )


def test_other_routes_and_lengths_pass(cli):
    debate(sample=1)
    cli("check", "--save-baseline", "known.json")
    for sample in range(2, 6):
        debate(sample=sample)
        result = cli("check", "--baseline", "known.json")
        assert result.exit_code == 0, result.stdout


@pytest.mark.parametrize(("limit", "words", "status"), [(100, 90, 0), (50, 30, 1)])
def test_a_known_cut_is_worse_when_it_is_tighter_and_not_when_replies_are_longer(cli, limit, words, status):
    def cut(most):
        return lambda said: "\n".join(each[:most] for each in said)

    result = gate(cli, lambda: debate(cut(100)), lambda: debate(cut(limit), words=words))
    assert result.exit_code == status, result.stdout


def test_a_draft_that_now_goes_by_way_of_a_reviser_passes_where_the_model_samples(cli):
    def write(sample):
        with ht.run("desk"), ht.task("only", input=(request := prose("request"))):
            text = ask("drafter", f"Draft: {request}", prose((sample, "draft")))
            if sample == "weak":
                text = ask("reviser", f"Revise: {text}", prose((sample, "revision")))
            ask("editor", f"Edit: {text}", prose((sample, "edit")))
        end_recordings()

    result = gate(cli, lambda: write("good"), lambda: write("weak"))
    assert result.exit_code == 0, result.stdout


def test_an_agent_whose_first_reply_is_the_same_may_still_take_another_route(cli):
    def work(sample, reported):
        with ht.run("desk"):
            for number in range(4):
                with ht.task(f"T{number}", input=(request := prose(number))):
                    gist = ask("triage", request, prose((number, "gist")))
                    for turn in range(reported):
                        ask("agent", f"Turn {turn}: {gist}", prose((sample, number, turn)))
                    if number < reported:
                        ask("reporter", f"Report: {gist}", "Reported.")
        end_recordings()

    result = gate(cli, lambda: work(1, 4), lambda: work(2, 2))
    assert result.exit_code == 0, result.stdout


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        ('f"Sum up {page[:9000]}"', 'f"Please sum up this {page[:9000]}"', 0),
        ('f"Sum up {page[:9000]}"', 'f"Sum up, with no {{braces}}: {page[:9000]}"', 0),
        ('f"Sum up {page[:9000]}"', '"Sum up {page}"', 1),
        ('f"Sum up {page[:9000]}"', 'f"Sum up {page[:90]}"', 1),
        ('f"Sum up {page}. Be brief, plain and kind, and name every source."', 'f"Sum up {page}"', 0),
        ('f"Sum up {page}"', """'Sum up ' + {'page': page}.get('text', '')""", 1),
        ('f"Sum up {page}"', """f'Sum up {page}' + {'page': page}.get('hint', '')""", 0),
    ],
)
def test_an_edit_to_a_prompt_fails_only_where_it_loses_text(cli, tmp_path, before, after, status):
    def run(prompt):
        (tmp_path / "page.txt").write_text(prose("page"))
        (tmp_path / "app.py").write_text(READER.replace("PROMPT", prompt))
        subprocess.run(["handoff-trace", "exec", "--", sys.executable, "app.py"], check=True, capture_output=True)

    result = gate(cli, lambda: run(before), lambda: run(after))
    assert (result.exit_code, "app.py:15" in result.stdout) == (status, bool(status)), result.stdout


def test_a_wrong_key_fails_where_its_empty_text_takes_a_little_from_a_later_steps_prompt(cli, tmp_path):
    def run(key):
        (tmp_path / "page.txt").write_text(prose("page", 120))
        (tmp_path / "case.json").write_text(json.dumps({"verdict": "a sprained left ankle", "tests": prose("tests")}))
        loading = f"import json\nright = json.load(open('case.json')).get('{key}', '')\ngreet()\nread()"
        source = READER.replace("PROMPT", 'f"Is this about {right}? {page}"').replace("greet()\nread()", loading)
        (tmp_path / "app.py").write_text(source)
        subprocess.run(["handoff-trace", "exec", "--", sys.executable, "app.py"], check=True, capture_output=True)

    result = gate(cli, lambda: run("verdict"), lambda: run("diagnosis"))
    assert (result.exit_code, "read's prompts are 98%" in result.stdout) == (1, True), result.stdout
    assert "app.py:18" in result.stdout


@pytest.mark.parametrize(("quoted", "status"), [(2, 0), (10, 1)])
def test_a_sampling_model_may_repeat_a_small_part_of_a_reply_in_one_run_only(cli, quoted, status):
    def research(sample, quoted):
        with ht.run("research"), ht.task("only"):
            notes = [prose((sample, n), 12) for n in range(10)]
            ask("reader", "Take notes.", " ".join(notes))
            ask("filer", f"File these: {' '.join(notes)}", "Filed.")
            ask(
                "searcher",
                f"Search for more. {' '.join(notes[-4:][:quoted] if quoted < 4 else notes)} Be quick.",
                "Found.",
            )
        end_recordings()

    result = gate(cli, lambda: research(1, quoted), lambda: research(2, 0))
    assert result.exit_code == status, result.stdout


def test_phrases_that_several_prompts_share_with_a_reply_by_chance_do_not_add_up(cli):
    def research(sample, shares):
        with ht.run("research"), ht.task("only"):
            words = ask("reader", "Take notes.", prose(sample, 24)).split()
            ask("filer", f"File these: {' '.join(words)}", "Filed.")
            for start in (0, 16):
                phrase = " ".join(words[start : start + 8]) * shares
                ask("searcher", f"{prose((sample, start))[:-1]} {phrase.strip('.')} and {prose(start)}", "Found.")
        end_recordings()

    result = gate(cli, lambda: research(1, True), lambda: research(2, False))
    assert result.exit_code == 0, result.stdout


def test_a_reply_that_never_went_anywhere_may_stop_sharing_a_phrase_with_the_next_prompt(cli):
    def answer(sample, shares):
        with ht.run("answers"), ht.task("only"):
            words = ask("overview", "Give an overview.", prose(sample, 90)).split()
            ask("detail", f"{prose((sample, 1))[:-1]} {' '.join(words[20:27]) * shares} and {prose('end')}", "Found.")
        end_recordings()

    result = gate(cli, lambda: answer(1, True), lambda: answer(2, False))
    assert result.exit_code == 0, result.stdout


@pytest.mark.parametrize("sample", [None, 1])
def test_a_small_field_that_no_longer_arrives_fails_the_gate(cli, tmp_path, sample):
    def research(template, sample):
        with ht.run("research"), ht.task("only"):
            searches = [{"query": prose((sample, n), 4), "reason": prose((sample, n, "why"))} for n in range(3)]
            ask("planner", "Plan the searches.", json.dumps({"searches": searches}))
            for each in searches:
                ask("searcher", template.format(**each), "Found.")
        end_recordings()

    result = gate(cli, lambda: research("{query}\n{reason}", None), lambda: research("{reason}", sample))
    assert (result.exit_code, "searcher got `searches[].query` of planner's replies" in result.stdout) == (1, True)
    assert "query" not in (tmp_path / "known.json").read_text()


@pytest.mark.parametrize(("seed", "sentences", "status"), [("page", 10, 0), ("page", 5, 1), ("another page", 5, 0)])
def test_a_tool_that_returns_less_of_the_same_fails_and_one_that_found_something_else_passes(
    cli, seed, sentences, status
):
    def search(seed, sentences):
        @ht.tool
        def fetch():
            return " ".join(prose((seed, number), 8) for number in range(sentences))

        with ht.run("reader"), ht.task("only"):
            ask("reader", f"Sum up: {fetch()}", "Noted.")
        end_recordings()

    result = gate(cli, lambda: search("page", 10), lambda: search(seed, sentences))
    assert result.exit_code == status, result.stdout


@pytest.mark.parametrize(("name", "result", "status"), [("shell", prose("log"), 0), ("bash", "{", 1)])
@pytest.mark.parametrize("port", [41_001, 52_002])
def test_results_that_are_now_empty_fail_and_a_renamed_tool_passes(cli, name, result, status, port):
    def agent(name, result, port):
        call = {"id": "1", "type": "function", "function": {"name": name, "arguments": json.dumps({"port": port})}}
        with ht.run("agent"), ht.task("only"):
            ask("greeter", "Say hello.", f"Hello from port {port}.")
            messages = [{"role": "user", "content": f"{prose('task')} Use {name}."}]
            messages.append(ask("agent", list(messages), {"role": "assistant", "tool_calls": [call]}))
            ask("agent", [*messages, {"role": "tool", "tool_call_id": "1", "content": result}], "Done.")
        end_recordings()

    checked = gate(cli, lambda: agent("bash", prose("log"), 41_001), lambda: agent(name, result, port))
    assert (checked.exit_code, "agent got all of bash's results" in checked.stdout) == (status, bool(status))


@pytest.mark.parametrize("sample", [0, 1])
def test_a_chat_that_forgets_every_earlier_turn_fails_the_gate(cli, sample):
    def chat(remembers, sample):
        history = []
        with ht.run("chat"):
            for turn in range(3):
                history = [*(history if remembers else []), {"role": "user", "content": prose(("asked", turn))}]
                with ht.task(f"turn {turn}", conversation="ann"):
                    history.append({"role": "assistant", "content": ask("bot", history, prose((sample, turn)))})
        end_recordings()

    result = gate(cli, lambda: chat(True, 0), lambda: chat(False, sample))
    assert (result.exit_code, "bot got all of bot's replies, and now gets none" in result.stdout) == (1, True), (
        result.stdout
    )


def test_a_new_window_over_a_history_fails_the_gate(cli):
    def chat(window):
        history = []
        with ht.run("chat"), ht.task("only"):
            for turn in range(6):
                history.append({"role": "user", "content": prose(("asked", turn))})
                history.append({"role": "assistant", "content": ask("bot", history[-window:], prose(turn))})
        end_recordings()

    result = gate(cli, lambda: chat(99), lambda: chat(3))
    assert (result.exit_code, "its prompts together hold" in result.stdout) == (1, True), result.stdout


@pytest.mark.parametrize(("left_out", "status"), [(None, 0), ("rent", 1), ("duties", 1)])
def test_a_field_of_a_single_reply_must_still_arrive_on_the_same_route(cli, left_out, status):
    def extract(sample, left_out):
        with ht.run("lease"), ht.task("only"):
            terms = {"term": prose((sample, 0)), "rent": prose((sample, 1), 5), "duties": [prose((sample, 2), 5)]}
            ask("reader", prose("lease"), json.dumps(terms))
            ask("lawyer", json.dumps({key: terms[key] for key in terms if key != left_out}), prose(sample))
        end_recordings()

    result = gate(cli, lambda: extract(1, None), lambda: extract(2, left_out))
    assert (result.exit_code, f"lawyer got `{left_out}" in result.stdout) == (status, bool(status)), result.stdout


@pytest.mark.parametrize(("kind", "falls"), [("reply", 1), ("text", 0)])
def test_one_arguments_field_may_be_put_down_to_a_reply_where_the_model_samples(kind, falls):
    def run(reply, route):
        supply = KnownSupply(producer=None, kind=kind, key="chapter", values=1, chars=400, to={"writer": route})
        return KnownRun(traces=1, flow=[supply], steps={"writer": KnownStep(calls=1)}, replies={1: reply})

    before = run(1, KnownRoute(offered=1, reached=1, share=0.9, chars=360, fields=[checksum("role")]))
    now = run(2, KnownRoute(offered=1, reached=1, share=0.85, chars=340, lacks={"role": 1}))
    assert len(TwoRuns(before, now, Tolerances()).falls()) == falls


@pytest.mark.parametrize(("replied", "falls"), [(0, 1), (900, 0)])
def test_a_little_data_beside_much_of_a_sampling_models_words_may_be_some_of_those(replied, falls):
    def run(reply, data, pieces):
        own = {"own_chars": 800 + data, "wording_chars": 800, "own_pieces": pieces}
        step = KnownStep(calls=1, chars=800 + data + replied, **own)
        return KnownRun(traces=1, steps={"orderer": step}, replies={1: reply})

    assert len(TwoRuns(run(1, 280, [1, 2, 3, 4]), run(2, 120, [1, 2]), Tolerances()).falls()) == falls


@pytest.mark.parametrize(("edit", "order", "status"), [("a.py", "A1", 1), ("a.py", "B2", 0), ("b.py", "A1", 0)])
def test_a_tool_that_returns_less_to_a_sampling_model_fails_only_after_the_same_calls(cli, edit, order, status):
    def agent(sample, edit, order, sentences):
        messages = [{"role": "user", "content": prose("task")}]
        found = " ".join(prose(number, 8) for number in range(sentences))
        with ht.run("agent"), ht.task("only"):
            for name, argument, result in (("edit", edit, "Saved."), ("look_up", order, found)):
                function = {"name": name, "arguments": json.dumps({"what": argument})}
                call = {"id": name, "type": "function", "function": function}
                reply = {"role": "assistant", "content": prose((sample, name)), "tool_calls": [call]}
                ask("agent", list(messages), reply)
                messages += [reply, {"role": "tool", "tool_call_id": name, "content": result}]
            ask("agent", messages, prose(sample))
        end_recordings()

    result = gate(cli, lambda: agent(1, "a.py", "A1", 6), lambda: agent(2, edit, order, 3))
    assert (result.exit_code, "all of look_up's results" in result.stdout) == (status, bool(status)), result.stdout


SAMPLING_READER = READER.replace('"Noted."', "__import__('os').urandom(9).hex().translate({48: ' '})")


@pytest.mark.parametrize(
    ("prompt", "first_row", "status"),
    [
        ('"Sum up:\\n" + "".join(page.splitlines(True)[1:50])', 0, 1),
        ('"Sum up:\\n" + "".join(page.splitlines(True)[1:50])', 10, 0),
        ('"Sum up:\\n{page}"', 0, 1),
        ('f"Rows:\\n{page}"', 0, 0),
    ],
)
def test_a_new_operation_that_takes_text_which_no_model_wrote_fails_where_the_model_samples(
    cli, tmp_path, prompt, first_row, status
):
    def run(prompt, first_row):
        (tmp_path / "page.txt").write_text("\n".join(prose(first_row + number, 4) for number in range(8)))
        (tmp_path / "app.py").write_text(SAMPLING_READER.replace("PROMPT", prompt))
        subprocess.run(["handoff-trace", "exec", "--", sys.executable, "app.py"], check=True, capture_output=True)

    result = gate(cli, lambda: run('f"Sum up:\\n{page}"', 0), lambda: run(prompt, first_row))
    assert result.exit_code == status, result.stdout


def test_a_small_field_may_be_empty_in_one_run_where_the_model_samples(cli, tmp_path):
    def run(note):
        (tmp_path / "page.txt").write_text(note)
        prompt = f"f'{prose('rules', 60)} A note on the last try: {{page}}\\nBe brief.' + open('rows.txt').read()"
        (tmp_path / "rows.txt").write_text(f"\n{prose('rows', 40)}")
        (tmp_path / "app.py").write_text(SAMPLING_READER.replace("PROMPT", prompt))
        subprocess.run(["handoff-trace", "exec", "--", sys.executable, "app.py"], check=True, capture_output=True)

    result = gate(cli, lambda: run(f"{prose('note', 6)} {prose('more', 6)}"), lambda: run(""))
    assert result.exit_code == 0, result.stdout


RULES = [prose(("rule", number), 12) for number in range(8)]
TEMPLATES = {
    "inline": "f'TEMPLATE'",
    "sampling": "f'TEMPLATE'",
    "system": "f'TEMPLATE'",
    "escaped": "repr(f'TEMPLATE'.replace('. ', '.\\n'))",
    "format": "open('prompt.txt').read().format(page=page)",
    "jinja": "__import__('jinja2').Template(open('prompt.txt').read().replace('{page}', '{{page}}')).render(page=page)",
}


@pytest.mark.parametrize("way", TEMPLATES)
@pytest.mark.parametrize(("rules", "rows", "status"), [(8, range(2), 1), (2, range(8), 0), (8, range(9, 11), 0)])
def test_data_may_not_leave_a_prompt_but_its_wording_may_and_other_data_may_come(
    cli, tmp_path, way, rules, rows, status
):
    def run(rules, rows):
        template = f"{' '.join(RULES[:rules])} Page: {{page}}"
        reader = SAMPLING_READER if way == "sampling" else READER
        source = reader.replace("PROMPT", TEMPLATES[way].replace("TEMPLATE", template))
        (tmp_path / "prompt.txt").write_text(template)
        (tmp_path / "page.txt").write_text("\n".join(prose(("row", number), 9) for number in rows))
        (tmp_path / "app.py").write_text(source.replace('"user"', '"system"') if way == "system" else source)
        subprocess.run(["handoff-trace", "exec", "--", sys.executable, "app.py"], check=True, capture_output=True)

    result = gate(cli, lambda: run(8, range(8)), lambda: run(rules, rows))
    assert (result.exit_code, "read got all of" in result.stdout) == (status, bool(status)), result.stdout


@pytest.mark.parametrize(
    ("batches", "sample", "status"), [([[0], [1]], None, 1), ([[0, 1], [2]], None, 0), ([[0], [1]], 1, 0)]
)
def test_a_page_that_is_no_longer_sent_fails_unless_the_model_may_have_chosen_so(cli, batches, sample, status):
    def read(batches, sample):
        with ht.run("pages"), ht.task("only"):
            for batch in batches:
                pages = "\n".join(prose(("page", number)) for number in batch)
                ask("reader", f"{prose('rules', 60)}\n{pages}", f"Noted {sample}.")
        end_recordings()

    result = gate(cli, lambda: read([[0], [1], [2]], None), lambda: read(batches, sample))
    assert (result.exit_code, "reader got all of the text, and now gets 67%" in result.stdout) == (status, bool(status))


@pytest.mark.parametrize(("step", "sample", "status"), [(None, None, 1), ("explain", None, 0), (None, 1, 0)])
def test_a_step_that_no_longer_runs_fails_where_its_reply_was_used(cli, step, sample, status):
    def review(step, sample):
        with ht.run("review"), ht.task("only"):
            flaws = ask("reviewer", prose("diff"), prose((sample, "flaws")))
            intent = ask(step, f"Describe: {prose('diff')}", prose("intent")) if step else ""
            ask("lead", f"Intent: {intent}\nFlaws: {flaws}", "Changes requested.")
        end_recordings()

    result = gate(cli, lambda: review("describe", None), lambda: review(step, sample))
    assert (result.exit_code, "lead got all of describe's replies" in result.stdout) == (status, bool(status))


def test_a_history_that_is_reset_fails_although_it_splits_the_trace(cli):
    def argue(sample, rounds):
        with ht.run("debate"):
            for speeches in rounds:
                with ht.task(f"from {speeches[0]}"):
                    said = [ask("debater", f"Give speech {n}.", prose((sample, n))) for n in speeches]
                    if speeches is rounds[-1]:
                        ask("judge", "\n".join(said), prose(sample))
        end_recordings()

    result = gate(cli, lambda: argue(1, [[1, 2, 3, 4]]), lambda: argue(2, [[1, 2], [3, 4]]))
    assert "judge got all of debater's replies, and now gets 50%" in result.stdout


def test_a_text_that_counts_as_the_request_in_one_run_only_is_not_said_to_be_gone():
    def run(pieces, **chars):
        routes = {kind: KnownRoute(offered=1, reached=1, share=1, chars=count) for kind, count in chars.items()}
        flow = [KnownSupply(kind=k, key="page", values=1, chars=r.chars, to={"reader": r}) for k, r in routes.items()]
        step = KnownStep(calls=3, chars=sum(chars.values()), own_chars=sum(chars.values()), own_pieces=pieces)
        return KnownRun(traces=1, steps={"reader": step}, flow=flow)

    before = run((1, 2, 3, 4), request=200, text=200)
    assert [fall.after for fall in TwoRuns(before, run((1, 2, 3), request=280), Tolerances()).falls()] == [0.7]
    assert TwoRuns(before, run((1, 2, 5), request=280), Tolerances()).falls() == []


@pytest.mark.parametrize(("own_chars", "falls"), [(500, 0), (300, 1)])
def test_an_argument_that_wraps_a_reply_has_not_fallen_while_the_programs_own_text_is_the_same(own_chars, falls):
    def run(reached, own_chars):
        route = KnownRoute(offered=1, reached=reached, share=reached, chars=200 * reached)
        flow = [KnownSupply(kind="text", key="plan", values=1, chars=200, to={"writer": route})]
        steps = {"writer": KnownStep(calls=1, chars=900, own_chars=own_chars)}
        return KnownRun(traces=1, steps=steps, flow=flow, replies={1: reached})

    assert len(TwoRuns(run(1, 500), run(0, own_chars), Tolerances()).falls()) == falls


@pytest.mark.parametrize(("own_chars", "falls"), [(495, 0), (300, 1)])
def test_an_argument_that_is_no_longer_told_from_its_replies_has_not_fallen_when_they_are_shorter(own_chars, falls):
    route = KnownRoute(offered=1, reached=1, share=1, chars=200)
    flow = [KnownSupply(kind="text", key="question", values=1, chars=200, to={"doctor": route})]
    before = KnownRun(steps={"doctor": KnownStep(calls=1, chars=1500, own_chars=500)}, flow=flow, replies={1: 1})
    now = KnownRun(steps={"doctor": KnownStep(calls=1, chars=900, own_chars=own_chars)}, flow=[], replies={1: 2})
    assert len(TwoRuns(before, now, Tolerances()).falls()) == falls


def test_the_fields_of_a_reply_that_is_passed_on_with_its_prose_are_not_compared(cli, tmp_path):
    with ht.run("review"), ht.task("only"):
        review = json.dumps({"summary": prose("summary"), "flaws": [prose("flaw")]})
        reply = ask("reviewer", prose("paper"), f"{prose('thought')}\n```json\n{review}\n```")
        ask("editor", f"Decide: {reply}", "Rejected.")
    end_recordings()
    cli("check", "--save-baseline", "known.json")
    assert '"fields"' not in (tmp_path / "known.json").read_text()


def test_summary_says_where_the_flow_fell(cli):
    runs = debate(), debate(lambda _: "")
    assert "judge got all of debater's replies, and now gets none" in cli("summary", *runs).stdout
    assert json.loads(cli("summary", "--json", *runs[::-1]).stdout)["comparisons"][0]["flow"] == []


def test_a_loss_whose_step_is_gone_is_not_called_fixed(cli):
    runs = []
    result = gate(
        cli,
        lambda: runs.append(debate(lambda said: "\n".join(each[:100] for each in said))),
        lambda: runs.append(debate(judge="referee")),
    )
    assert ("? no longer observed (truncated)" in result.stdout, "fixed" in result.stdout) == (True, False)
    assert "? no longer observed (truncated)" in cli("summary", *runs).stdout


def test_a_run_that_died_part_way_neither_passes_nor_replaces_the_baseline(cli, tmp_path):
    def die():
        with pytest.raises(KeyError):
            debate(crash_at=3)

    result = gate(cli, debate, die)
    assert (result.exit_code, "No worse" in result.stdout, "failed after 3 traces" in result.stderr) == (2, False, True)
    saved = (tmp_path / "known.json").read_bytes()
    assert cli("check", "--save-baseline", "known.json").exit_code == 2
    assert (tmp_path / "known.json").read_bytes() == saved


def test_a_run_that_ended_quietly_after_a_few_tasks_does_not_pass(cli):
    assert gate(cli, lambda: debate(tasks=8), lambda: debate(tasks=2)).exit_code == 2


def test_a_run_that_traced_nothing_does_not_pass_on_the_one_before(cli):
    def nothing():
        with ht.run("debate"):
            pass
        end_recordings()

    result = gate(cli, debate, nothing)
    assert (result.exit_code, "traced nothing" in result.stderr) == (2, True)


@pytest.mark.parametrize(("limit", "status"), [(100, 0), (40, 1)])
def test_a_released_baseline_knows_its_loss_under_other_names(cli, tmp_path, limit, status):
    loss = {"kind": "truncated", "cause": "start", "producer": "Model.__call__", "step": "main", "consumer": "main"}
    saved = {"handoff_trace_baseline": 1, "runs": {"debate": {"losses": [loss | {"strikes": 1, "keeps": 0.4167}]}}}
    (tmp_path / "known.json").write_text(json.dumps(saved))
    debate(lambda said: "\n".join(each[:limit] for each in said))
    result = cli("check", "--baseline", "known.json")
    assert (result.exit_code, "holds no flow" in result.stdout) == (status, True), result.stdout


def planned(policy, key="policy", sample=None):
    with ht.run("plans"):
        for number in range(4):
            with ht.task(f"T{number}"):
                ticket = ask("triage", prose(number), prose((sample, number, "triage")))
                with ht.step("plan", input={"ticket": ticket, key: policy and prose((policy, number))}) as step:
                    prompt = f"{ticket} Policy: {policy and prose((policy, number))}"
                    with ht.llm_call({"model": "scripted", "prompt": prompt}) as call:
                        call.reply(prose((sample, number, "plan")))
                    step.output = "Planned."
    end_recordings()


@pytest.mark.parametrize("sample", [None, 1])
@pytest.mark.parametrize(("policy", "key", "status"), [("", "policy", 1), (None, "policy", 1), ("p", "terms", 0)])
def test_a_text_that_a_step_is_no_longer_given_fails_and_a_renamed_one_passes(cli, policy, key, status, sample):
    result = gate(cli, lambda: planned("p", sample=sample), lambda: planned(policy, key, sample and 2))
    assert (result.exit_code, "`policy`, and now gets none" in result.stdout) == (status, bool(status)), result.stdout
    assert ("No losses" in result.stdout) == (not status)


def test_a_fall_is_a_result_in_sarif(cli):
    log = json.loads(gate(cli, debate, lambda: debate(lambda _: ""), "--sarif").stdout)
    assert [(each["ruleId"], "now gets none" in each["message"]["text"]) for each in log["runs"][0]["results"]] == [
        ("flow_fell", True)
    ]


def test_the_steps_that_were_not_compared_are_named(cli):
    assert "asked no model this time: judge." in gate(cli, debate, lambda: debate(judge="referee")).stdout


def test_a_known_loss_that_is_accepted_is_not_called_fixed(cli, tmp_path):
    debate(lambda said: "\n".join(said)[:100])
    cli("check", "--save-baseline", "known.json")
    (tmp_path / "pyproject.toml").write_text('[[tool.handoff-trace.accept]]\nkind = "truncated"\nreason = "Enough."')
    result = cli("check", "--baseline", "known.json")
    assert (result.exit_code, "= accepted" in result.stdout, "fixed" in result.stdout) == (0, True, False)


def analysts(order, sample, is_given, blind=None):
    """Each has a text of its own, and which of them starts first is chance."""
    with ht.run("analysts"), ht.task("T"):
        views = []
        for name in order:
            text = "" if name == blind else " ".join(prose((name, n), 12) for n in range(5))
            with ht.step(name, **{"input": text} if is_given else {}):
                with ht.llm_call({"model": "scripted", "messages": [{"role": "user", "content": text}]}) as call:
                    call.reply(view := prose((sample, name, "view")))
                views.append(view)
        ask("manager", "\n".join(sorted(views)), prose((sample, "decision")))
    end_recordings()


@pytest.mark.parametrize("is_given", [False, True])
@pytest.mark.parametrize("sample", [None, 1])
@pytest.mark.parametrize("order", ["bac", "cba"])
def test_parallel_branches_that_start_in_another_order_pass(cli, order, sample, is_given):
    result = gate(cli, lambda: analysts("abc", sample, is_given), lambda: analysts(order, sample and 2, is_given))
    assert result.exit_code == 0, result.stdout


@pytest.mark.parametrize("blind", "ab")
def test_of_branches_in_another_order_one_that_gets_nothing_fails(cli, blind):
    result = gate(cli, lambda: analysts("abc", None, False), lambda: analysts("bac", None, False, blind))
    assert (result.exit_code, f"flow: {blind} got" in result.stdout) == (1, True), result.stdout


@pytest.mark.parametrize(("chars", "falls"), [(9000, 0), (7000, 1)])
@pytest.mark.parametrize(("kind", "values", "prompted"), [("text", 3, 6000), ("reply", 5, 4000)])
def test_words_that_are_only_put_down_to_another_value_have_not_fallen(kind, values, prompted, chars, falls):
    """Which of several parallel calls first shows some words is chance, but the prompts are then as long as before."""

    def run(values, prompted, chars, sentences):
        route = KnownRoute(offered=values, reached=values, share=1, chars=1000 * values, prompted=prompted)
        supply = KnownSupply(kind=kind, values=values, chars=1000 * values, sentences=sentences, to={"writer": route})
        steps = {"writer": KnownStep(calls=6, chars=chars, own_chars=chars)}
        return KnownRun(traces=1, steps=steps, flow=[supply], replies={1: 1})

    runs = run(5, 6000, 9000, [1, 2, 3, 4, 5]), run(values, prompted, chars, [1, 2, 3, 4, 5][:values])
    assert len(TwoRuns(*runs, Tolerances()).falls()) == falls


def falls_between(was, route, kind="reply", own_chars=9000):
    """One prompt is the same in both runs, and others were edited."""

    def run(route, chars):
        flow = [KnownSupply(kind=kind, values=10, chars=5000, to={"writer": route})]
        steps = {"writer": KnownStep(calls=6, chars=chars, own_chars=chars)}
        return KnownRun(traces=1, steps=steps, flow=flow, replies={1: 1})

    return len(TwoRuns(run(was, 9000), run(route, own_chars), Tolerances()).falls())


@pytest.mark.parametrize(("reached", "falls"), [(1, 0), (10, 1)])
def test_a_phrase_of_one_reply_in_ten_may_go_but_not_a_small_field_of_each(reached, falls):
    was = KnownRoute(offered=10, reached=reached, share=reached / 250, chars=20 * reached)
    assert falls_between(was, KnownRoute(offered=10), own_chars=8800) == falls


@pytest.mark.parametrize(("prompted", "falls"), [(40, 0), (7000, 1)])
def test_only_values_that_were_prompted_again_can_fall_to_a_window(prompted, falls):
    was = KnownRoute(offered=10, reached=10, share=1, chars=5000, prompted=prompted)
    assert falls_between(was, was.model_copy(update={"prompted": prompted // 2}), own_chars=5000) == falls


@pytest.mark.parametrize(("own_chars", "falls"), [(8900, 0), (6000, 1)])
def test_a_text_that_only_prompts_show_falls_only_with_their_length(own_chars, falls):
    was, route = (KnownRoute(offered=10, reached=n, share=n / 10, chars=500 * n) for n in (10, 4))
    assert falls_between(was, route, "text", own_chars) == falls


def test_a_known_dropped_value_is_not_new_when_another_producers_comes_last():
    def baseline(producer):
        loss = KnownLoss(kind="dropped", cause="unused", producer=producer, step="write", consumer="write", strikes=1)
        steps = {name: KnownStep(calls=1) for name in ("ask", "answer", "write")}
        flow = [KnownSupply(kind="reply", values=1, chars=9)]
        run = KnownRun(traces=1, steps=steps, flow=flow, losses=[loss])
        return Baseline(handoff_trace_baseline=1, runs={"interview": run})

    assert not judge_against(baseline("answer"), baseline("ask"), Tolerances()).is_worse
