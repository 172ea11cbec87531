"""Small programs as people write them, on a scripted model. Each line that loses something ends in "# lost"."""

import asyncio
import itertools
import json
import logging
import random
import re
import sqlite3
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from string import Template
from types import SimpleNamespace

import handoff_trace as ht

log = logging.getLogger(__name__)
pick = random.Random(7)
WORDS = ["".join(pick.choices("bdgklmnprstv", k=1)[0] + pick.choice("aeiou") for _ in range(3)) for _ in range(4000)]
PROGRAMS = []
SECTION = "Write the section on {heading}"


def prose(sentences=4, between=" "):
    return between.join(" ".join(pick.sample(WORDS, 11)).capitalize() + "." for _ in range(sentences))


def user(text):
    return {"role": "user", "content": text}


def ask(prompt, reply=None):
    reply = reply or prose()
    with ht.llm_call({"model": "scripted", "messages": [user(prompt)] if isinstance(prompt, str) else prompt}) as call:
        call.reply(reply)
    return reply


def asks_for(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "tool_calls": [{"id": pick.choice(WORDS), "type": "function", "function": function}]}


def use_tool(function, **arguments):
    messages = [user(prose(1))]
    messages.append(ask(messages, asks_for(function.__name__, **arguments)))
    call = messages[-1]["tool_calls"][0]
    result = function(**json.loads(call["function"]["arguments"]))
    content = result if isinstance(result, str) else json.dumps(result)
    return ask([*messages, {"role": "tool", "tool_call_id": call["id"], "content": content}])


def program(function):
    PROGRAMS.append(function)
    return function


def research():
    return ask(f"Research {prose(1)}")


@dataclass
class Passage:
    title: str
    text: str
    score: float = 0


def passages(count=6):
    return [Passage(pick.choice(WORDS), prose(3), pick.random()) for _ in range(count)]


# Lossy


@program
def retrieved_passages_stop_at_a_budget():
    context, used = [], 0
    for passage in passages():
        used += len(passage.text)
        if used > 700:  # lost
            break
        context.append(f"[{passage.title}] {passage.text}")
    ask("Answer from these:\n" + "\n\n".join(context))


@program
def a_shell_tool_keeps_the_end_of_its_output():
    def run_tests(path):
        output = prose(30, "\n")
        return {"status": 1, "output": "\n".join(output.splitlines()[-5:])}  # lost

    use_tool(run_tests, path="tests")


@program
def a_search_tool_shortens_each_hit():
    def search(query):
        return [{"title": hit.title, "snippet": hit.text[:100]} for hit in passages(3)]  # lost

    use_tool(search, query="boilers")


@program
def a_file_tool_numbers_the_first_lines():
    def read_file(path, limit=8):
        lines = prose(30, "\n").splitlines()
        return "\n".join(f"{number:4}\t{line}" for number, line in enumerate(lines[:limit], 1))  # lost

    use_tool(read_file, path="notes.txt")


@program
def results_are_dumped_and_cut():
    def query(sql):
        return json.dumps([vars(row) for row in passages()], indent=2)[:500]  # lost

    use_tool(query, sql="select 1")


@program
def concurrent_writers_each_cut_their_notes():
    async def write(notes):
        await asyncio.sleep(0)
        short = notes[:120]  # lost
        await asyncio.sleep(0)
        return ask(f"Write this up: {short}")

    async def main():
        await asyncio.gather(*(write(research()) for _ in range(3)))

    asyncio.run(main())


@program
def a_pool_gets_the_first_subtasks():
    def plan():
        return json.loads(ask("Plan it.", json.dumps([prose(1) for _ in range(5)])))

    def work(subtask):
        return ask(f"Do this: {subtask}")

    with ThreadPoolExecutor(2) as pool:
        ask("Sum up: " + "\n".join(pool.map(work, plan()[:3])))  # lost


@program
def a_blackboard_shortens_what_it_stores():
    class Board:
        def __init__(self):
            self.notes = {}

        def post(self, author, note):
            self.notes[author] = note[:150]  # lost

    def write(board):
        ask("Write from:\n" + "\n".join(f"{author}: {note}" for author, note in board.notes.items()))

    board = Board()
    board.post("researcher", research())
    write(board)


REPORT = "Write a report on {topic}. Keep it short, and cite your sources."


@program
def a_template_has_no_place_for_the_findings():
    def write(findings):
        ask(REPORT.format(topic="boilers", findings=findings))  # lost

    write(research())


@program
def a_dollar_template_has_no_place_for_the_documents():
    template = Template("Answer the question from the documents. Question: $question")
    ask(template.safe_substitute(question=prose(1), documents=[each.text for each in passages(2)]))  # lost


@program
def an_f_string_forgets_its_variable():
    def classify(messages):
        history = "\n".join(f"User: {message}" for message in messages)  # noqa: F841
        ask(f"Classify this content in one word, for the {'safety'.upper()} team: ")  # lost

    classify([research(), research()])


@program
def a_string_lacks_its_f():
    context = ""
    for number, passage in enumerate(passages(2)):
        context += "Source {number + 1}: {passage.text[:900]}\n"  # lost
        log.debug("added %d, %s", number, passage.title)
    ask(f"Answer from these: {context}")


@program
def a_long_string_lacks_its_f():
    def write(notes):
        # fmt: off
        ask("""Write up these notes, with no more than three paragraphs:  # lost
            {notes}""")
        # fmt: on

    write(research())


@program
def a_judge_asks_a_joined_debate_for_the_wrong_key():
    def debate():
        return {"debate": {"history": f"For: {ask('Argue for.')}\nAgainst: {ask('Argue against.')}", "rounds": 1}}

    def judge(state):
        ask("Judge this: " + state["debate"].get("transcript", ""))  # lost

    judge(debate())


@program
def a_section_of_a_reply_is_asked_for_by_the_wrong_key():
    def write():
        heading, content = ask("Write a section.", f"## Boilers\n{prose()}").split("\n")
        return {"heading": heading, "content": content}

    def polish(section):
        ask(f"Polish this: {section['heading']} {section.get('text', '')}")  # lost

    polish(write())


@program
def a_line_of_a_reply_is_asked_for_by_the_wrong_key():
    def plan():
        steps = ask("List the steps.", "\n".join(f"{number}. {prose(1)}" for number in (1, 2))).splitlines()
        return [{"number": step[0], "job": step.removeprefix(f"{step[0]}. ")} for step in steps]

    def work(step):
        ask(f"Do this: {step.get('assignment', '')}")  # lost

    def review(steps):
        ask(f"Were these done? {[step['job'] for step in steps]}")

    steps = plan()
    work(steps[0])
    review(steps)


@program
def a_line_of_a_reply_has_an_optional_field():
    def plan():
        steps = ask("List the steps.", "\n".join(f"{number}. {prose(1)}" for number in (1, 2))).splitlines()
        return [{"job": step.removeprefix(f"{step[0]}. ")} for step in steps]

    def work(step):
        ask(f"Do this: {step['job']} {step.get('hint', '')}")

    for step in plan():
        work(step)


@program
def a_table_of_contents_names_the_sections_that_are_left_out():
    def polish(sections):
        contents = " ".join(each["title"] for each in sections)
        for each in sections[:1]:  # lost
            ask(f"The report has: {contents}. Polish this part: {each['body']}")

    polish([{"title": prose(1), "body": research()} for _ in range(3)])


@program
def a_helper_method_forgets_its_argument():
    class Editor:
        def shorten(self, draft, advice):
            return ask(f"Shorten this draft: {draft}\nFollow this advice: ")  # lost

        def run(self, draft):
            return self.shorten(draft, ask(f"Review this: {draft}"))

    editor = Editor()
    ask(f"Publish {editor.run(research())}")


@program
def only_the_first_researchers_notes_are_used():
    def write(notes):
        first, *_ = notes  # lost
        ask(f"Write this up: {first}")

    write([research() for _ in range(3)])


@program
def a_client_sends_only_the_last_message():
    def complete(messages):
        return ask(messages[-1:])  # lost

    complete([{"role": "system", "content": prose(3)}, user(prose(1))])


@program
def a_client_sends_only_the_instructions():
    def complete(messages):
        return ask(messages[:1])  # lost

    complete([{"role": "system", "content": prose(3)}, user(research())])


@program
def a_judge_gets_only_the_last_of_the_summaries():
    def summarise(source):
        return ask(f"Sum up: {source}")

    def merge(summaries):
        return ask("Merge these: " + "\n".join(summaries))

    def judge(summaries):
        ask("Are these enough? " + "\n".join(summaries[-1:]))  # lost

    summaries = [summarise(prose()) for _ in range(3)]
    judge(summaries)
    merge(summaries)


@program
def a_file_is_cut_before_its_lines_are_numbered():
    def view(path):
        text = prose(30, "\n")[:750]  # lost
        return "\n".join(f"{number:4}\t{line}" for number, line in enumerate(text.split("\n"), 1))

    use_tool(view, path="notes.txt")


@program
def a_result_that_names_its_argument_keeps_its_first_line():
    def view(path):
        return f"Here is {path}:\n{prose(8, chr(10))}"

    def agent():
        messages = [user(prose(1))]
        messages.append(ask(messages, asks_for("view", path=(path := "/srv/notes/boilers and their care.txt"))))
        content = view(path).split("\n")[0]  # lost
        ask([*messages, {"role": "tool", "tool_call_id": messages[-1]["tool_calls"][0]["id"], "content": content}])

    agent()


@program
def the_caller_passes_on_a_drafts_first_paragraph():
    def draft():
        return ask("Draft it.", prose(4, "\n\n"))

    def review(text):
        ask(f"Review this: {text}")

    def pipeline():
        review(draft().split("\n\n")[0])  # lost

    pipeline()


@program
def a_step_returns_its_replys_first_sentence():
    def draft():
        return ask("Draft it.", prose(5)).split(". ")[0]  # lost

    def review(text):
        ask(f"Review this: {text}")

    review(draft())


@program
def a_wrapper_returns_the_start_of_every_reply():
    def complete(prompt):
        return ask(prompt)[:100]  # lost

    def draft():
        return complete("Draft it.")

    def review(text):
        return complete(f"Review this: {text}")

    review(draft())


@program
def a_wrapper_sends_the_start_of_every_prompt():
    def complete(prompt):
        return ask(prompt[:200])  # lost

    def draft():
        return complete("Draft it.")

    def review(text):
        return complete(f"Review this: {text}")

    review(draft())


@program
def a_wrapper_sends_the_first_paragraph_of_every_prompt():
    def complete(prompt):
        return ask(prompt.split("\n\n")[0])  # lost

    def draft():
        return complete("Draft it.")

    def review(text):
        return complete(f"You are a careful reviewer. Review the draft below.\n\nDraft:\n{text}")

    review(draft())


@program
def a_field_of_a_reply_is_asked_for_by_the_wrong_key():
    def decide():
        reply = json.loads(ask("Decide.", json.dumps({"action": "answer", "answer": prose()})))
        return reply.get("final_answer", "")  # lost

    def polish(answer):
        ask(f"Polish this: {answer}")

    polish(decide())


@program
def the_request_is_asked_for_by_the_wrong_key():
    def answer(shared):
        ask(f"Answer {shared.get('enquiry', '')} from {shared['context']}")  # lost

    def look_up(shared):
        shared["context"] = ask(f"Look up {shared['question']}")

    shared = {"question": prose(2)}
    look_up(shared)
    answer(shared)


@program
def a_reply_that_another_step_has_is_asked_for_by_the_wrong_key():
    def outline(shared):
        shared["outline"] = ask("Outline it.")

    def write(shared):
        shared["draft"] = ask(f"Write from {shared.get('skeleton', '')}")  # lost

    def check(shared):
        ask(f"Does {shared['draft']} follow {shared['outline']}?")

    shared = {}
    for step in (outline, write, check):
        step(shared)


@program
def a_reply_is_stored_under_the_wrong_key():
    def outline():
        return {"outline_text": ask("Outline it.")}

    def write(state):
        ask(f"Write from {state.get('outline', '')}")  # lost

    write(outline())


@program
def an_f_string_forgets_its_argument():
    def review(draft):
        return ask(f"Review this: {draft}")

    def improve(draft, advice):
        ask(f"Improve this draft: {draft}\nFollow this advice: ")  # lost

    draft = research()
    improve(draft, review(draft))


@program
def an_f_string_forgets_what_was_unpacked():
    def decide(inputs):
        question, context = inputs  # noqa: RUF059
        system = f"You decide what to do next, in {len(question)} words."
        ask([{"role": "system", "content": system}, user(f"Decide what to do about {question}, given: ")])  # lost

    notes = research()
    ask(f"File these: {notes}")
    decide((prose(1), notes))


@program
def a_plain_function_forgets_an_argument_that_another_had():
    def appraise(source, draft):
        return ask(f"Review {draft} beside {source}")

    def rework(source, draft, advice):
        ask(f"Improve this draft: {draft}\nFollow this advice: {advice}\nThe source: ")  # lost

    source, draft = research(), research()
    rework(source, draft, appraise(source, draft))


@program
def a_hits_body_is_asked_for_by_the_wrong_key():
    hits = [dict(zip(("title", "ex" + "tract"), (prose(1), prose()), strict=True)) for _ in range(3)]
    ask("Answer from: " + " ".join(f"{hit['title']}: {hit.get('excerpt', '')}" for hit in hits))  # lost


@program
def a_template_forgets_the_request():
    def plan(goal):
        template = "Make a plan, with no more than {count} steps, for this goal: "
        ask(template.format(count=3, goal=goal))  # lost

    plan(prose(2))


@program
def an_f_string_in_a_loop_forgets_the_item():
    def write(replies):
        context = ""
        for number, reply in enumerate(replies):  # noqa: B007
            context += f"Answer number {number} of the panel: \n"  # lost
        ask(f"Join these: {context}")

    write([research() for _ in range(3)])


@program
def half_of_the_queries_are_run():
    def plan():
        return json.loads(ask("Plan it.", json.dumps({"searches": [{"query": prose(1)} for _ in range(4)]})))

    def search(item):
        return ask(f"Search for {item['query']}")

    ask("Sum up: " + " ".join([search(item) for item in plan()["searches"][:2]]))  # lost


@program
def only_the_last_query_is_run():
    def plan():
        return json.loads(ask("Plan it.", json.dumps({"searches": [{"query": prose(1)} for _ in range(4)]})))

    def search(item):
        return ask(f"Search for {item['query']}")

    ask("Sum up: " + " ".join([search(item) for item in plan()["searches"][-1:]]))  # lost


@program
def one_of_two_searches_is_shown():
    def answer(results):
        ask("Answer from: " + "\n".join(f"{each['title']}: {each['body']}" for each in results[:1]))  # lost

    answer([{"title": prose(1), "body": prose()} for _ in range(2)])


@program
def only_the_last_passage_is_shown():
    def answer(found):
        ask("Answer from: " + "\n".join(each.text for each in found[-1:]))  # lost

    answer(passages())


@program
def a_reviser_gets_the_start_of_what_it_had_before():
    def critique(draft):
        return ask(f"Criticise {draft}")

    def revise(source, advice):
        return ask(f"Write from {source[:100]}. {advice}")  # lost

    source = research()
    revise(source, critique(revise(source, "")))


@program
def a_records_body_is_asked_for_by_a_longer_key():
    def triage(job):
        ask(f"Triage what {job['sender']} wrote: {job.get('grievance_body', '')}")  # lost

    job = {"sender": "Ines", "grievance": prose()}
    print(len(job["grievance"]))
    triage(job)


@program
def a_key_is_misspelt_and_another_step_has_its_text():
    def appraise(job):
        ask(f"Appraise the offer: {job.get('tenderText', '')}")  # lost

    def file(job):
        ask(f"File the offer: {job['tender_text']}")

    job = {"tender_text": prose()}
    appraise(job)
    file(job)


@program
def a_list_of_hits_is_asked_for_in_the_singular():
    def answer(found):
        ask(f"Answer {prose(1)} from: {found.get('clipping', [])}")  # lost

    research()
    answer({"took": 12, "clippings": [{"url": "a", "snippet": prose()}, {"url": "b", "snippet": prose()}]})


@program
def a_historys_messages_are_read_by_the_wrong_key():
    def replay(history):
        return [{"role": each["role"], "content": each.get("contents", "")} for each in history]  # lost

    history = [user(prose(1))]
    history.append({"role": "assistant", "content": ask(history)})
    ask([*replay(history), user(prose(1))])


@program
def only_the_start_of_a_file_is_read():
    path = Path("contract.txt")
    path.write_text(prose(30))
    with path.open() as file:
        text = file.read(500)  # lost
    ask(f"Review this: {text}")


@program
def hits_in_no_order_of_their_scores_are_cut():
    hits = [{"text": prose(), "score": score} for score in (0.4, 0.9, 0.1, 0.7, 0.5)]
    ask("Answer from " + "\n".join(hit["text"] for hit in hits[:2]))  # lost


@program
def a_template_that_a_branch_names_has_no_place_for_the_schema():
    def write_query(schema, is_strict):
        if is_strict:
            template = "Write a query in the strictest dialect, for this schema: "
            return ask(template.format(schema=schema))  # lost
        template = "Write a query for this schema: {schema}"
        return ask(template.format(schema=schema))

    write_query(prose(), True)


@program
def a_plan_is_put_back_without_its_f():
    def act(plan):
        ask([user(prose(1)), {"role": "assistant", "content": "This is my plan: {plan}"}, user("Go on.")])  # lost

    act(research())


@program
def the_rest_of_a_list_is_only_counted():
    def answer(hits):
        shown = hits[:2]  # lost
        others = hits[2:]
        ask(f"Answer from these, and not from {len(others)} others: {shown}")

    answer([prose() for _ in range(5)])


# Healthy


@program
def older_turns_are_summarised_and_the_latest_kept():
    def compact(history):
        sized = [(len(each["content"]), each) for each in history]
        latest, older = history[4:], sized[:4]
        return [user(ask("Sum up: " + " ".join(each["content"] for _, each in older))), *latest]

    compact([{"role": role, "content": prose(2)} for role in ("user", "assistant") * 3])


@program
def a_loop_finds_the_line_at_which_a_function_begins():
    def enclosing(lines):
        for at, line in enumerate(lines):
            if line.startswith("def "):
                return lines[at:]
        return lines

    ask("Review this: " + "\n".join(enclosing([*prose(4, "\n").splitlines(), "def pay():", prose(1), prose(1)])))


@program
def a_search_brings_up_a_chunk_that_was_summarised_with_others():
    def summarise(context):
        ask(f"Write a summary of this: {context}")

    def answer(context):
        ask(f"Answer from this: {context}")

    chunks = [prose() + "\n\n" for _ in range(6)]
    summarise("".join(chunks[n] for n in (0, 1, 2)))
    summarise("".join(chunks[n] for n in (3, 4, 5)))
    answer("".join(chunks[n] for n in (2, 3, 1)))


@program
def a_file_is_read_a_block_at_a_time():
    path = Path("minutes.txt")
    path.write_text(prose(12))
    notes = []
    with path.open() as file:
        for _ in range(3):
            notes += [ask(f"Take notes: {file.read(400)}")]
    pass_on("\n".join(notes))


@program
def the_start_of_a_file_tells_its_form():
    path = Path("table.txt")
    path.write_text(prose(12))
    with path.open() as file:
        assert "\0" not in file.read(200)
        file.seek(0)
        ask(f"Review this: {file.read()}")


@program
def the_best_of_scored_hits_are_kept():
    hits = [{"text": prose(), "score": 0.9 - place / 10} for place in range(6)]
    ask("Answer from " + "\n".join(hit["text"] for hit in hits[:3]))


@program
def the_first_rows_of_an_ordered_query_are_kept():
    database = sqlite3.connect(":memory:")
    database.execute("create table notes(body, votes)")
    database.executemany("insert into notes values(?, ?)", [(prose(), votes) for votes in range(9)])
    rows = database.execute("select body from notes order by votes desc").fetchall()
    ask("Answer from " + "\n".join(body for (body,) in rows[:3]))


@program
def a_mails_date_is_shortened():
    date = "Tue, 14 May 2024 09:31:22 +0200 (Central European Summer Time)"
    ask(f"A mail of {date[:16]}: {prose()}")


@program
def the_best_of_hits_that_another_function_ranked_are_kept():
    def search(pages):
        scores = sorted(((pick.random(), number) for number in range(len(pages))), reverse=True)
        return [pages[number] for _, number in scores[:5]]

    def answer(hits):
        ask("Answer from these pages: " + "\n".join(hits[:2]))

    answer(search([prose(2) for _ in range(8)]))


@program
def a_prompt_has_what_javascript_prints_for_no_value():
    ask("Write a report from these notes: undefined\nBe brief.")


@program
def a_coroutine_is_put_into_a_prompt():
    async def fetch():
        return prose()

    ask(f"Write from this: {(notes := fetch())}")
    notes.close()


@program
def a_traceback_quotes_an_object():
    ask(f"Explain this. TypeError: {object()} is not callable")


@program
def a_table_is_printed_with_rows_left_out():
    ask(f"Analyse this:\n    id  text\n0    0  {prose(1)}\n..  ..  ...\n99  99  {prose(1)}\n\n[100 rows x 2 columns]")


@program
def an_optional_key_is_like_that_of_a_body_which_comes_later():
    def choose(papers):
        ask("Choose one: " + ", ".join(f"{paper['title']} {paper.get('memo_type', '')}" for paper in papers))

    def read(paper):
        ask(f"Read this: {paper['memo']}")

    papers = [{"title": prose(1), "memo": prose()}]
    choose(papers)
    read(papers[0])


@program
def an_optional_key_is_like_that_of_a_body_which_only_code_reads():
    def shelve(paper):
        print(len(paper["treatise"]))
        ask(f"Which shelf is for {paper['title']} {paper.get('treatise_format', '')}?")

    shelve({"title": prose(1), "treatise": prose()})


@program
def one_role_has_no_brief_of_its_own():
    def criticise(roles):
        ask(f"Criticise {prose(1)} {roles.get('critic_brief', '')} {roles.get('stage_2', '')}")

    roles = {"writer_brief": prose(), "stage_1": prose()}
    print(roles["writer_brief"], roles["stage_1"])
    criticise(roles)


@program
def a_label_is_the_first_line_of_a_reply():
    def classify():
        return ask("Classify it, and say why.", f"Billing and refunds department\n{prose(3)}").split("\n")[0]

    def answer(label):
        ask(f"Answer as the {label}.")

    answer(classify())


@program
def a_debate_keeps_its_last_turns():
    def argue(side, turns):
        return ask(f"Argue {side}, after: " + "\n".join(turns[-2:]))

    turns = []
    for side in ("for", "against") * 3:
        turns.append(f"{side}: {argue(side, turns)}")


@program
def an_argument_is_only_there_for_the_interface():
    def title(notes, context):
        ask(f"Find a title for {notes}")

    def write(notes, context):
        ask(f"Write up {notes} for {context}")

    notes, context = research(), prose()
    for step in (title, write):
        step(notes, context)


@program
def an_optional_field_of_a_reply_is_absent():
    def decide():
        reply = json.loads(
            ask("Decide on a query, and a site if need be.", json.dumps({"thinking": prose(), "query": prose(1)}))
        )
        return reply["query"] + reply.get("site", "")

    def search(query):
        ask(f"Search for {query}")

    search(decide())


@program
def a_long_text_is_summarised_in_overlapping_chunks():
    text, size = prose(20), 400
    notes = [ask(f"Sum up: {text[start : start + size]}") for start in range(0, len(text), size - 50)]
    ask("Join these: " + "\n".join(notes))


@program
def chunks_are_taken_off_the_front():
    text, notes = prose(20), []
    while text:
        chunk, text = text[:500], text[500:]
        notes.append(ask(f"Sum up: {chunk}"))
    ask("Join these: " + "\n".join(notes))


@program
def batches_are_taken_off_a_queue():
    queue = [prose(1) for _ in range(7)]
    while queue:
        batch = queue[:3]
        del queue[:3]
        ask("Label these: " + json.dumps(batch), "spam")


@program
def batches_come_from_an_iterator():
    rows = iter([prose(1) for _ in range(7)])
    while batch := list(itertools.islice(rows, 3)):
        ask("Label these: " + json.dumps(batch), "spam")


@program
def a_tool_reads_the_lines_that_the_model_asked_for():
    def read_lines(start, count):
        return "\n".join(prose(30, "\n").splitlines()[start : start + count])

    use_tool(read_lines, start=0, count=10)


@program
def a_tool_gives_as_many_hits_as_the_model_asked_for():
    def find(query, limit=5):
        return [vars(hit) for hit in passages(8)[:limit]]

    use_tool(find, query="boilers", limit=3)


@program
def the_best_passages_are_kept():
    best = sorted(passages(), key=lambda passage: -passage.score)[:2]
    ask("Answer from these: " + "\n".join(passage.text for passage in best))


@program
def passages_stop_at_a_score():
    context = []
    for passage in sorted(passages(), key=lambda passage: -passage.score):
        if passage.score < 0.4:
            break
        context.append(passage.text)
    ask("Answer from these: " + "\n".join(context))


@program
def a_chat_keeps_its_system_message_and_the_last_turns():
    history = [{"role": "system", "content": prose(2)}]
    for _ in range(5):
        history.append(user(prose(1)))
        history.append({"role": "assistant", "content": ask(history[:1] + history[1:][-3:])})


@program
def a_chat_keeps_a_bounded_memory():
    memory = deque(maxlen=4)
    for _ in range(5):
        question = prose(1)
        answer = ask("\n".join(memory) + f"\nUser: {question}")
        memory.append(f"User: {question}")
        memory.append(f"Assistant: {answer}")


@program
def old_turns_are_summarised():
    history = []
    for _ in range(5):
        history.append(user(prose(1)))
        if len(history) > 5:
            summary = ask("Sum up: " + json.dumps(history[:-2]))
            history = [{"role": "system", "content": summary}, *history[-2:]]
        history.append({"role": "assistant", "content": ask(history)})


@program
def a_helper_takes_the_answer_out_of_a_reply():
    def after(marker, reply):
        return reply.split(marker)[-1].strip()

    def solve():
        return after("Final answer:", ask("Solve it.", f"Thought: {prose(5)}\nFinal answer: {prose(1)}"))

    def check(answer):
        ask(f"Check this: {answer}")

    check(solve())


@program
def code_is_taken_out_of_its_fence():
    def write_code():
        return ask("Write it.", f"{prose(2)}\n```python\n{prose(3, chr(10))}\n```\n{prose(1)}")

    def review(reply):
        ask("Review this: " + reply.split("```python")[1].split("```")[0])

    review(write_code())


@program
def json_is_found_between_its_braces():
    def plan():
        return ask("Plan it.", f"Here is the plan that you asked for: {json.dumps({'plan': prose()})} {prose(1)}")

    def act(reply):
        ask("Do this: " + json.loads(reply[reply.index("{") : reply.rindex("}") + 1])["plan"])

    act(plan())


@program
def reasoning_is_taken_off_a_reply():
    def think():
        return ask("Think.", f"<think>{prose(8)}</think>\n{prose(2)}")

    def edit(reply):
        ask("Edit this: " + reply.split("</think>")[-1])

    edit(think())


@program
def list_markers_are_stripped():
    def plan():
        return ask("Plan it.", "\n".join(f"{number}. {prose(1)}" for number in range(1, 4)))

    def act(step):
        return ask(f"Do this: {step}")

    ask("Sum up: " + " ".join([act(line.split(". ", 1)[1]) for line in plan().splitlines()]))


@program
def a_page_loses_its_front_matter():
    page = f"---\ntitle: {prose(1)}\nauthor: somebody\n---\n{prose(8)}"
    ask("Proofread this: " + page.split("---", 2)[2])


@program
def a_draft_is_revised_from_its_latest_version():
    drafts = [research()]
    for _ in range(3):
        drafts.append(ask(f"Improve this: {drafts[-1]}"))


@program
def previews_only_go_to_the_log():
    notes = research()
    preview = notes[:80] + "..."
    log.info("got %s", preview)
    events = [{"event": "notes", "preview": notes[:200], "slug": re.sub(r"\W+", "-", notes[:40])}]
    ask(f"Write this up: {notes}")
    return events


@program
def a_list_of_words_is_not_found_by_chance():
    days = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"]
    open_on = days[:3]
    ask([user(f"Is the shop in the high street open on {day}?") for day in ("Tuesday", "Monday", "Wednesday")])
    return open_on


@program
def optional_keys_are_absent():
    def draft(state):
        state["draft"] = ask(f"Write on {state['notes']}. {state.get('feedback', '')}")

    def approve(state):
        ask(f"Approve {state['draft']} in the style of {state.get('style', 'the house')}")

    def criticise(state):
        state["feedback"] = ask(f"Criticise {state['draft']}")

    state = {"notes": research(), "sources": research()}
    for step in (draft, approve):
        step(state)
    ask(f"List {state['sources']}")


@program
def a_setting_lies_beside_a_reply():
    def draft(settings):
        settings["printed"] = ask("Draft it.")

    def greet(settings):
        model = settings.get("model_name", "the-large-one")
        ask(f"Say hello, in a friendly way, and in {len(model)} words.")

    settings = {}
    for step in (draft, greet):
        step(settings)


@program
def a_rows_solution_is_kept_from_the_model():
    row = {"problem": prose(1), "solution": prose()}
    return ask(f"Solve {row['problem']} {row.get('clue', '')}") == row["solution"]


@program
def each_template_takes_what_it_needs():
    def run(template, notes):
        return ask(template.format(notes=notes, topic="boilers"))

    notes = research()
    run("Find a title for a report on {topic}, in no more than ten words.", notes)
    run("Write a report from {notes}", notes)


@program
def a_prompt_shows_the_shape_of_its_answer():
    answer = research()
    ask('Grade this. Reply as {"grade": number}, or as {answer: string}.\n' + answer)


@program
def each_chunk_is_translated_inside_the_whole():
    chunks = [prose(3) + " " for _ in range(4)]

    def tagged(at):
        return "".join(chunks[0:at]) + f"<THIS>{chunks[at]}</THIS>" + "".join(chunks[at + 1 :])

    def translate(at):
        return ask(f"Translate the marked part of {tagged(at)}\nThat is: {chunks[at]}")

    def improve(at, drafts):
        return ask(f"Improve {drafts[at]} as a translation of the marked part of {tagged(at)}")

    drafts = [translate(at) for at in range(4)]
    return "".join(improve(at, drafts) for at in range(4))


@program
def a_queue_of_tasks_is_worked_through_and_reordered():
    def execute(task, results):
        return ask(f"Do {task}, given these results: {results}")

    def create(result, waiting):
        reply = ask(f"After {result}, add to {waiting}", "\n".join(f"{n}. {prose(1)}" for n in (1, 2)))
        return [line.strip().split(".", 1)[1].strip() for line in reply.split("\n")]

    queue, results = deque([prose(1)]), []
    for _ in range(4):
        results.append(execute(queue.popleft(), results[-2:]))
        queue.extend(create(results[-1], list(queue)))


@program
def the_instructions_are_sent_apart_from_the_messages():
    def complete(messages):
        system, rest = messages[0], messages[1:]
        return ask([system, *rest[:-1], {**rest[-1], "cache": True}])

    history = [{"role": "system", "content": prose(2)}]
    for _ in range(3):
        history.append(user(prose(1)))
        history.append({"role": "assistant", "content": complete(history)})


@program
def a_question_is_rewritten_from_the_turns_before_it():
    def rewrite(history):
        turns = "\n".join(f"{each['role']}: {each['content']}" for each in history[:-1])
        return ask(f"Given {turns}, make this stand alone: {history[-1]['content']}", prose(1))

    def answer(history, found):
        return ask([{"role": "system", "content": "Use these: " + " ".join(each.text for each in found)}, *history])

    history = []
    for _ in range(3):
        history.append(user(prose(1)))
        rewrite(history)
        history.append({"role": "assistant", "content": answer(history, passages(2))})


@program
def a_moderator_reads_only_the_new_message():
    def moderate(history):
        return ask([{"role": "system", "content": "Say whether this is safe to answer."}, *history[-1:]], "safe")

    def answer(history):
        return ask(history)

    history = []
    for _ in range(3):
        history.append(user(prose(1)))
        moderate(history)
        history.append({"role": "assistant", "content": answer(history)})


@program
def a_title_is_made_from_the_first_exchange():
    def answer(history):
        return ask(history)

    def name(history):
        return ask([*history[:2], user("Give this chat a title.")], "Boilers")

    history = [user(prose(1))]
    history.append({"role": "assistant", "content": answer(history)})
    name(history)


@program
def samples_are_put_to_a_vote():
    def solve():
        return ask("Solve it.", f"{prose(4)}\nAnswer: {pick.choice(['forty crates', 'forty crates', 'nine'])}")

    def explain(answer):
        ask(f"Explain why it is {answer}.")

    answers = [solve().rsplit("Answer:", 1)[-1].strip() for _ in range(5)]
    explain(max(answers, key=answers.count))


@program
def the_best_thoughts_are_taken_further():
    def propose(path):
        return ask(f"Go on from: {path}", "\n".join(prose(1) for _ in range(3))).split("\n")

    def grade(path):
        return int(ask(f"Grade: {path}", str(pick.randrange(99))))

    paths = [""]
    for _ in range(2):
        paths = [f"{path}\n{thought}" for path in paths for thought in propose(path)]
        grades = list(map(grade, paths))
        paths = [paths[at] for at in sorted(range(len(paths)), key=lambda at: -grades[at])[:2]]


@program
def a_summary_is_refined_page_by_page():
    def begin(page):
        return ask(f"Sum up: {page}")

    def refine(summary, page):
        return ask(f"Add to {summary} from {page}")

    pages = [prose(5) for _ in range(4)]
    summary = begin(pages[0])
    for page in pages[1:]:
        summary = refine(summary, page)


@program
def two_halves_go_to_two_readers():
    def read_start(text):
        return ask(f"What is promised in {text}")

    def read_end(text):
        return ask(f"What is delivered in {text}")

    text = research()
    ask(f"Compare {read_start(text[: len(text) // 2])} with {read_end(text[len(text) // 2 :])}")


@program
def a_fence_is_taken_off_by_its_lines():
    def write():
        return ask("Write it.", f"```json\n{json.dumps({'plan': prose(), 'risks': prose()}, indent=1)}\n```")

    def act(reply):
        ask("Do this: " + "\n".join(reply.split("\n")[1:-1]))

    act(write())


@program
def a_lists_preamble_is_skipped():
    def plan():
        return ask("Plan it.", "Here are the steps that I would take for this:\n" + prose(3, "\n"))

    def act(steps):
        ask("Do these: " + "\n".join(steps))

    act(plan().split("\n")[1:])


@program
def an_agent_stops_at_its_invented_observation():
    def think(pad):
        reply = ask(f"Go on: {pad}", f"Thought: {prose(2)}\nAction: search[boilers]\nObservation: {prose(2)}")
        return reply.split("\nObservation:")[0]

    pad = prose(1)
    for _ in range(2):
        pad += f"\n{think(pad)}\nObservation: {prose(2)}"


@program
def a_query_is_cut_for_a_search_engine():
    def plan():
        return ask("Write a query.", prose(3))

    def search(query):
        return passages(2) if query[:100] else []

    def answer(query, found):
        ask(f"Answer {query} from " + " ".join(each.text for each in found))

    answer(query := plan(), search(query[:200]))


@program
def sources_are_named_by_their_host_and_day():
    found = [{"url": f"https://example.org/{prose(1)}?id=7", "at": "2026-03-02T10:00:00 in the morning"} for _ in "ab"]
    ask("Cite: " + " ".join(f"{each['url'].split('/')[2]} {each['at'].split('T')[0]} {prose(2)}" for each in found))


@program
def a_critic_and_a_writer_go_round():
    def write(draft, advice):
        return ask(f"Improve {draft} by {advice}")

    def criticise(draft):
        return json.loads(ask(f"Judge {draft}", json.dumps({"passes": False, "why": prose(2), "advice": prose(2)})))

    rounds = [{"draft": research()}]
    for _ in range(3):
        rounds[-1]["advice"] = criticise(rounds[-1]["draft"]).get("advice", "")
        rounds.append({"draft": write(rounds[-1]["draft"], rounds[-1].get("advice", ""))})


@program
def each_speaker_is_sent_what_is_new_to_it():
    def speak(name, memory):
        return ask([{"role": "system", "content": f"You are {name}, in a meeting."}, *memory])

    said, memories, heard = [prose(2)], {"Ann": [], "Bo": []}, {"Ann": 0, "Bo": 0}
    for name in ("Ann", "Bo") * 3:
        memories[name].append(user("\n".join(said[heard[name] :])))
        said.append(speak(name, memories[name]))
        memories[name].append({"role": "assistant", "content": said[-1]})
        heard[name] = len(said)


@program
def a_failed_reply_is_asked_for_again():
    def extract(text):
        messages = [user(f"Extract JSON from {text}")]
        for reply in (prose(2), json.dumps({"facts": prose(2)})):
            messages.append({"role": "assistant", "content": ask(messages, reply)})
            if reply[:1] == "{":
                return json.loads(reply)
            messages.append(user("That is no JSON. Try again."))
        return None

    ask(f"Use {extract(research())['facts']}")


@program
def each_section_is_written_after_the_one_before():
    def outline():
        return json.loads(ask("Outline it.", json.dumps([prose(1) for _ in range(4)])))

    def write(heading, before):
        return ask(f"Write on {heading}, to follow: {before}")

    sections = []
    for heading in outline():
        sections.append(write(heading, sections[-1] if sections else ""))
    ask("Polish: " + "\n".join(sections))


@program
def a_stream_is_printed_as_it_grows():
    reply, shown = research(), ""
    for end in range(20, len(reply), 20):
        shown += reply[len(shown) : end]
    ask(f"Check this: {reply}")


@program
def examples_come_before_each_question():
    examples = [(prose(1), prose(1)) for _ in range(8)]

    def answer(question):
        shots = [turn for asked, said in examples for turn in (user(asked), {"role": "assistant", "content": said})]
        return ask([*shots, user(question)])

    for _ in range(3):
        answer(prose(1))


@program
def a_worker_gets_its_own_subtask_and_the_results_so_far():
    def plan():
        steps = [{"title": prose(1), "detail": prose(2)} for _ in range(3)]
        return json.loads(ask("Plan it.", json.dumps({"analysis": prose(), "steps": steps})))["steps"]

    def work(step, done):
        return ask(f"Do {step['title']} {step.get('detail', '')} {step.get('hints', '')} after {done}")

    steps, done = plan(), []
    while steps:
        done.append(work(steps[0], done))
        steps = steps[1:]


@program
def a_caller_may_add_to_a_steps_prompt():
    def answer(question, **options):
        return ask(f"{options.get('preamble', '')} Answer {question} from {options['notes']}")

    answer(prose(1), notes=research(), label=prose(1))


@program
def a_function_that_is_retried_forgets_an_argument():
    def retried(function):
        return function

    @retried
    def build(plan, name):
        agreed = user(f"The plan that we agreed on is: ")  # noqa: F541  # lost
        ask([agreed, user(f"Now write the whole of the file {name}.")])

    plan = research()
    ask(f"List the files for {plan}")
    build(plan, "index.html")


@program
def a_slice_keeps_the_last_of_separate_replies():
    def join(reports):
        ask(f"Join these: {reports[-1:]}")  # lost

    join([research() for _ in range(3)])


@program
def a_window_drops_instructions_that_no_model_had():
    messages = [{"role": "system", "content": prose(2)}, {"role": "assistant", "content": "Ready."}, user(prose(1))]
    ask(messages[-2:])  # lost


BALLOT = 'Weigh the choices, and end with "The best choice is {s}", where s is its number.\n'


@program
def an_example_in_braces_is_not_meant_for_the_replies_to_its_own_template():
    def vote(choices):
        ask(BALLOT + "\n".join(choices))

    for _ in range(2):
        vote([research(), research()])


@program
def one_function_asks_for_a_title_on_a_part_and_then_for_a_summary_on_all():
    def publish(article):
        return ask(f"Think of a short title for: {article[:200]}"), ask(f"Sum up the article that follows. {article}")

    publish(research() + prose(6))


@program
def one_function_asks_twice_under_the_same_instructions():
    def publish(article):
        rules = {"role": "system", "content": "You are the editor of a trade magazine."}
        critique = ask([rules, user(f"Find the weak points of: {article[:200]}")])
        return ask([rules, user(f"Revise this. {article}\n{critique}")])

    publish(research() + prose(6))


@program
def a_step_parses_its_own_reply_for_another_classs_step_of_the_same_name():
    class Reader:
        def last_line(self, reply):
            return reply.splitlines()[-1]

        def step(self):
            return self.last_line(ask("Think aloud, and end with your advice.", prose(4, "\n")))

    class Writer:
        def step(self, advice):
            return ask(f"Write on, as advised: {advice}")

    Writer().step(Reader().step())


@program
def the_last_passage_alone_is_no_window_though_it_opens_like_another():
    opening = prose(1)
    found = [f"{opening} {prose(3)}", prose(4), prose(4), f"{opening} {prose(3)}"]
    ask(f"Answer from these: {' '.join(found[-2:])}")  # lost


@program
def one_function_forgets_the_reply_to_its_first_question():
    def publish(topic):
        ask(f"Make an outline of an article on {topic}")
        return ask("Write the article from the outline.")

    publish(prose(1))


@program
def a_chat_never_adds_its_replies_to_the_history():
    history = []
    for _ in range(3):
        history.append(user(prose(1)))
        ask(history)


@program
def a_template_has_no_place_for_the_steps_own_earlier_sections():
    def write(heading, sections):
        before = "\n".join(f"{title}\n{text}" for title, text in sections.items())
        return ask(SECTION.format(heading=heading, before=before))  # lost

    sections = {}
    for heading in (prose(1), prose(1)):
        sections[heading] = write(heading, sections)
    ask(f"Review these sections: {' '.join(sections.values())}")


@program
def an_unused_transcript_of_a_long_question_and_a_short_answer():
    with ht.step("asker"):
        question = ask("Ask about the harbour.", prose(9))
    with ht.step("expert"):
        answer = ask(f"Answer this: {question}", prose(2))
    with ht.step("writer"):
        ask(SECTION.format(heading="the harbour", interview=f"{question}\n{answer}"))  # lost


@program
def a_window_keeps_the_oldest_messages():
    history = []
    for _ in range(4):
        question = user(prose(1))
        reply = ask([*history[:4], question])  # lost
        history += [question, {"role": "assistant", "content": reply}]


@program
def a_user_goes_back_to_an_earlier_turn():
    history = []
    for turn in (0, 1, 2, 1):
        question = user(prose(1))
        history = [*history[: 2 * turn], question]
        history.append({"role": "assistant", "content": ask(history)})


@program
def a_conversation_starts_afresh_from_its_instructions():
    history = [{"role": "system", "content": prose(2)}]
    for _ in range(2):
        history = [*history[:1], user(prose(1))]
        history.append({"role": "assistant", "content": ask(history)})


@program
def only_the_instructions_are_kept_of_messages_that_only_another_step_had():
    def clarify(request):
        ask(f"Is anything unclear? {request}")

    def specify(request):
        messages = [{"role": "system", "content": prose(2)}, user(request)]
        ask([*messages[:1], user("Now write the specification.")])  # lost

    clarify(request := prose(3))
    specify(request)


@program
def a_cut_goes_first_to_a_step_that_had_the_whole_and_then_to_one_that_did_not():
    def decide(notes):
        return ask(f"Is this enough? {notes}")

    def write(notes):
        return ask(f"Write it up. {notes}")

    notes = research() + prose(8)
    decide(notes)
    notes = notes[:400]  # lost
    decide(notes)
    write(notes)


@program
def one_step_reads_the_chunks_and_another_gets_only_the_last():
    def read(chunks):
        return [ask(f"Read this part. {' '.join(chunks[at : at + 1])}") for at in range(len(chunks))]

    def edit(chunks):
        return ask(f"Edit all of this. {' '.join(chunks[-2:])}")  # lost

    chunks = [prose() for _ in range(4)]
    read(chunks)
    edit(chunks)


@program
def the_last_match_is_meant_to_win():
    tariff = ""
    for year, terms in [(2024, prose()), (2025, prose()), (2030, prose())]:
        if year < 2026:
            tariff = f"Terms from {year}: {terms}"
    ask(f"Explain the tariff in force. {tariff}")


@program
def the_oldest_messages_are_kept_and_every_turn_says_the_same():
    history, again = [user(prose(1))], "Look at your answer once more, and improve it."
    history.append({"role": "assistant", "content": ask(history)})
    for _ in range(3):
        history = [*history[:2], user(again)]  # lost
        history.append({"role": "assistant", "content": ask(history)})


@program
def a_chatbot_is_sent_only_the_last_message():
    history = []
    for _ in range(3):
        history.append(user(prose(1)))
        history.append({"role": "assistant", "content": ask(history[-1:])})  # lost


@program
def a_chatbot_has_the_last_message_moderated_and_answers_on_all():
    history = []
    for _ in range(3):
        history.append(user(prose(1)))
        ask([{"role": "system", "content": "Is this message safe? Answer in one word."}, *history[-1:]], "safe")
        history.append({"role": "assistant", "content": ask(history)})


@program
def a_string_in_a_comprehension_lacks_its_f():
    def report(hits):
        lines = ["The source {hit.title} says: {hit.text}" for hit in hits]  # lost
        return ask("Sum these up.\n" + "\n".join(lines))

    report([prose(), prose()])


def carry_out(plan, step):
    return ask(f"The plan:\n{plan}\n\nNow do this step alone: {step}")


@program
def a_loop_does_two_steps_of_a_plan_that_each_prompt_lists():
    plan = ask("Make a plan.", prose(5, "\n"))
    for step in plan.split("\n")[:2]:  # lost
        carry_out(plan, step)


@program
def a_plans_first_steps_are_kept_and_then_looped_over():
    plan = ask("Make a plan.", json.dumps([{"n": n, "task": prose(1)} for n in range(4)]))
    steps = json.loads(plan)[:3]  # lost
    [carry_out(plan, step["task"]) for _, step in enumerate(steps)]


@program
def each_step_is_told_the_plan_and_the_steps_before_it():
    steps = ask("Make a plan.", prose(4, "\n")).split("\n")
    for number, step in enumerate(steps):
        done = "".join(f"Done: {each}\n" for each in steps[:number])
        carry_out("\n".join([*steps, done]), step)


@program
def the_first_step_is_done_apart_and_then_the_others():
    plan = ask("Make a plan.", prose(4, "\n"))
    steps = plan.split("\n")
    for step in steps[:1]:
        carry_out(plan, step)
    for step in steps[1:]:
        carry_out(plan, step)


@program
def a_prompt_stresses_the_first_three_of_all_its_items():
    issues = ask("List the issues.", prose(6, "\n")).split("\n")
    ask("\n".join(["Above all:", *(f"- {each}" for each in issues[:3]), "All of them:", *issues]))


@program
def a_prompt_files_front_matter_is_taken_off():
    file = "---\nname: support agent for the desk shop\nmodel: scripted\ntemperature: 0.2\n---\n" + prose(2)
    ask(file.split("---", 2)[2])


@program
def a_mails_headers_are_taken_off():
    mail = f"From: someone@example.com\nSubject: {prose(1)}\nDate: 3 March\n\n{prose(2)}"
    ask("Answer this mail: " + mail.split("\n\n", 1)[1])


@program
def two_examples_are_drawn_at_random():
    examples = [prose(2) for _ in range(5)]
    pick.shuffle(examples)
    ask("Follow these examples: " + "\n".join(examples[:2]))


@program
def a_text_is_used_up_in_chunks_that_threads_send():
    text, chunks = prose(9), []
    while text:
        chunks.append(text[:300])
        text = text[300:]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(ask, chunks))


@program
def a_prompt_has_the_date_of_a_time_stamp_and_a_link_without_its_query():
    now, link = "2026-03-04 10:11:12.345678+00:00", "https://example.com/help?" + "&".join(pick.sample(WORDS, 40))
    ask(f"Today is {now[:10]}. Cite {link.split('?')[0]} for this: {prose()}")


@program
def a_logs_prefixes_and_a_tables_head_are_taken_off():
    lines = [f"2026-03-04 10:11:1{n},345 prod-eu-west-1 checkout-api ERROR - {prose(1)}" for n in range(2)]
    table = f"| Product name | What they said |\n|---|---|\n| Desk | {prose(1)} |\n| Chair | {prose(1)} |"
    ask("\n".join([lines[0][24:], lines[1].split(" - ", 1)[1], *table.splitlines()[2:]]))


@program
def the_last_attempt_is_checked_until_one_is_right():
    attempts = []
    for reply in (prose(), json.dumps({"plan": prose()})):
        attempts.append(ask("Plan it, in JSON.", reply))
        if attempts[-1].startswith("{"):
            break
    pass_on(attempts[-1])


@program
def an_optional_field_that_the_prompt_names_is_left_out():
    def announce(found):
        ask("Announce this: " + found["gist"] + found.get("cautions", ""))

    announce(json.loads(ask("Give gist, hello and any cautions.", json.dumps({"gist": prose(), "hello": prose()}))))


@program
def a_field_that_the_prompt_names_comes_under_another_name():
    def publish(found):
        ask("Publish this: " + found["gist"] + found.get("digest", ""))  # lost

    publish(json.loads(ask("Give a gist and a digest.", json.dumps({"gist": prose(), "overview": prose()}))))


@program
def the_rest_of_a_text_is_set_aside_and_only_counted():
    text = prose()
    kept, dropped = text[:100], text[100:]  # lost
    log.info("%s left", len(dropped))
    pass_on(kept)


@program
def each_reply_is_checked_and_only_the_last_passed_on():
    found = []
    for _ in range(3):
        found.append(research())
        assert found[-1].endswith(".")
    pass_on(found[-1])  # lost


@program
def short_sentences_are_cut_off_a_texts_start():
    text = "Allergic to penicillin. Never give amoxicillin. Takes warfarin 5 mg daily. " + prose(2)
    pass_on(text[75:])  # lost


@program
def a_prompt_names_an_apis_route():
    def support(user_id):
        ask("The endpoint is GET /users/{user_id}/profile. " + prose())
        return user_id

    support("u-17")


@program
def a_plans_items_are_taken_and_its_farewell_left():
    plan = ask("Make a plan.", "".join(f"{n}. {prose(1)}\n" for n in (1, 2, 3)) + f"\n{prose(1)}")
    for step in re.findall(r"\d\. (.+)", plan):
        pass_on(step)


def pass_on(text):
    ask(f"Write it up from this: {text}")


@program
def a_pattern_takes_the_first_line_of_a_plan():
    pass_on(re.search("PLAN: (.*)", ask("Make a plan.", "PLAN: " + prose(3, "\n")))[1])


@program
def a_filter_drops_the_line_without_a_number():
    plan = ask("Make a plan.", f"1. {prose(1)}\n2. {prose(1)}\n- {prose(1)}\n3. {prose(1)}")
    pass_on("\n".join(line for line in plan.splitlines() if line.startswith(tuple("123"))))


@program
def a_pattern_takes_the_code_and_leaves_its_explanation():
    pass_on(re.search("```(.*)```", ask("Write code.", f"{prose(2)}\n```\n{prose(2)}\n```\n{prose(2)}"), re.S)[1])


@program
def a_replys_last_field_is_never_read():
    pass_on(json.loads(ask("Make a plan.", json.dumps({"plan": prose(), "warnings": prose()})))["plan"])


@program
def a_replys_reasoning_is_never_read():
    pass_on(json.loads(ask("Make a plan.", json.dumps({"reasoning": prose(), "plan": prose()})))["plan"])


@program
def a_routers_reasoning_is_never_read():
    route = json.loads(ask("Route it.", json.dumps({"reasoning": prose(), "route": "billing"})))["route"]
    pass_on({"billing": prose()}[route])


@program
def a_document_is_asked_for_by_a_key_that_messages_have():
    document = {"id": "a", "wording": prose()}
    pass_on(document.get("role", ""))


@program
def a_prompt_speaks_of_a_placeholder_after_a_reply_was_printed():
    print(ask("Explain the next steps."))
    pass_on("Write a reusable reply. Use {addressee} where the person is named.")


@program
def a_slot_is_left_unfilled_whose_name_nothing_has():
    print(ask("Audit the books."))
    pass_on("Sign it off.\nThe audit: {auditors_verdict}")  # lost


@program
def files_are_taken_out_of_a_reply_that_opens_with_a_paragraph():
    blocks = "".join(f"\n\n{name}.py\n```python\n{prose(2)}\n```" for name in ("main", "rates"))
    files = re.findall(r"(\w+\.py)\n```python\n(.*?)```", ask("Write the files.", prose(3) + blocks), re.S)
    pass_on("".join(f"{name}\n```python\n{body}```\n\n" for name, body in files))


@program
def a_body_is_taken_from_under_a_fence_and_an_id():
    reply = ask("Add a paper.", f"```ADD_PAPER\n2401.00002\n{prose(6)}\n```")
    paper, summary = re.findall(r"```ADD_PAPER\n(\S+)\n(.*?)```", reply, re.S)[0]
    pass_on(f"Paper: {paper}, Summary: {summary}")


@program
def a_diff_is_reviewed_file_by_file_without_its_headers():
    def review(patch):
        return ask(f"Review this:\n{patch}")

    diff = ask("Write it.", "".join(f"diff --git a/{n}.py b/{n}.py\n@@ -1,3 +1,4 @@\n{prose()}\n" for n in WORDS[:2]))
    pass_on("\n".join(map(review, filter(None, re.split(r"(?m)^diff --git .*\n", diff)))))


@program
def a_replys_list_of_actions_is_never_passed_on():
    reply = ask("Sum up.", f"SUMMARY: {prose(2)}\nACTIONS:\n- {prose(1)}\n- {prose(1)}")
    pass_on(re.search("SUMMARY: (.*)", reply)[1])


@program
def a_cache_misses_while_it_holds_a_printed_reply():
    cache = {}
    for question in ("What rose?", "What fell?"):
        if cache.get(question) is None:
            cache[question] = ask(question)
    pass_on(prose())


@program
def a_list_is_gathered_under_a_key_that_is_absent_at_first():
    state = {"outline": ask("Make an outline.")}
    gathered = state.get("sightings", [])
    state["sightings"] = [*gathered, pass_on(prose())]


@program
def a_reply_lies_beside_a_longer_text_and_its_key_is_mistaken():
    def digest():
        return re.sub(r"^.*\n", "", ask("Sum it up.", f"ADD 2401.00002\n{prose(6)}"))

    def plan(entries):
        return ask("Make a plan:\n" + "\n".join(each.get("synopsis", "") for each in entries))  # lost

    plan([{"full_text": prose(30), "digest": digest()}])


@program
def a_short_block_has_no_place_for_its_document():
    block = "<Document{number}>\n</Document{number}>"
    pass_on(block.format(number=1, document=prose(8)))  # lost


@program
def a_template_that_is_passed_in_has_no_use_for_a_printed_reply():
    def phase(template, values):
        return ask(template.format(**values))

    phase("Here is the next thing to think about. {question}", {"said": ask("Draft it."), "question": "And then?"})


@program
def a_worked_out_key_is_missing_and_the_prompt_says_none():
    def gather():
        return {"market": ask("Study the market.")}

    def write(results, name):
        return ask(f"Write it up: {results.get(name)}")  # lost

    write(gather(), "survey")


@program
def a_placeholder_in_a_sentence_is_named_after_a_function():
    def excavate():
        return ask("Look into it.")

    excavate()
    pass_on("Write an article based on {excavate_output} and keep it short.")  # lost


@program
def a_dialogue_is_frozen_at_its_first_two_messages():
    history = [{"role": "system", "content": prose(1)}]
    for _ in range(3):
        history.append(user(prose(1)))
        history.append({"role": "assistant", "content": ask(history[:2])})  # lost


@program
def a_list_is_cut_before_it_is_ranked():
    edges = [{"rank": number, "text": prose(2)} for number in range(8)]
    edges = sorted(edges[:4], key=lambda edge: edge["rank"], reverse=True)  # lost
    pass_on("\n".join(edge["text"] for edge in edges))


@program
def a_system_message_is_the_text_none():
    ask([{"role": "system", "content": f"{None}"}, user(prose())])


@program
def a_key_is_mistaken_whose_words_the_prompt_has():
    job = {"folder": "/project", "complaint": prose(6)}
    print(len(job["complaint"]))
    ask(f"Here is the complaint body:\n{job.get('complaint_body', '')}")


@program
def pages_stop_short_of_the_end():
    text = prose(9)
    pass_on("\n".join([ask(f"Sum up: {text[n * 200 : (n + 1) * 200]}") for n in range(len(text) // 200)]))


@program
def pages_are_narrower_than_their_step():
    text = prose(9)
    pass_on("\n".join([ask(f"Sum up: {text[at : at + 200 - 50]}") for at in range(0, len(text), 200)]))  # lost


@program
def a_text_is_sampled_here_and_there():
    text = prose(9)
    pass_on("\n".join([ask(f"Which language? {text[at : at + 150]}") for at in range(0, len(text), 200)]))


@program
def pages_overlap_and_cover_the_text():
    text = prose(9)
    pass_on("\n".join([ask(f"Sum up: {text[at : at + 250]}") for at in range(0, len(text), 200)]))


@program
def a_window_slides_over_the_system_message():
    history = [{"role": "system", "content": prose()}]
    for _ in range(3):
        history.append(user(prose(1)))
        history.append({"role": "assistant", "content": ask(history[-4:])})


@program
def a_list_is_cut_after_another_line_looked_at_its_first_item():
    turns = [user(research()) for _ in range(3)]
    if (first := turns[0]) and first["content"]:
        ask("Remember these: " + " ".join(turn["content"] for turn in turns[:2]))  # lost


@program
def a_template_without_its_f_is_escaped_on_its_way():
    plan, risks = research(), research()
    parts = ("Context", f"The plan is: {plan}\nThe risks are:\n" + "Mind these {risks}\nand decide.")  # lost
    ask(f"Decide. {parts} {len(risks)}")


def instructed(system, text):
    return ask([{"role": "system", "content": system}, user(text)])


@program
def two_system_messages_share_a_preamble():
    @ht.step
    def sort(system, ticket):
        return instructed(system, ticket)

    @ht.step
    def reply(system, notes):
        return instructed(system, notes)

    preamble = prose(2)
    reply(preamble, sort(f"{preamble}\n{prose(1)}", prose()))


@program
def a_later_list_shares_items_with_an_earlier_prompt():
    @ht.step
    def classify(examples):
        return ask("Classify like these:\n" + "\n".join(examples))

    @ht.step
    def explain(examples, label):
        return ask(f"Explain {label} like these:\n" + "\n".join(examples))

    first, second, third, fourth, fifth = (prose(2) for _ in range(5))
    label = classify([first, second, third, fourth])
    explain([third, fourth, fifth], label)


@program
def code_gives_the_next_function_only_the_tables_that_a_model_chose():
    def choose(schema):
        with ht.llm_call({"model": "scripted", "messages": [user(f"{schema}Which tables?")]}) as call:
            call.reply("0, 1")
        return "0, 1"

    def query(schema):
        with ht.llm_call({"model": "scripted", "messages": [user(f"{schema}Write the query.")]}) as call:
            call.reply(prose())

    tables = [f"{prose(2)}\n" for _ in range(3)]
    chosen = choose("".join(tables))
    query("".join(table for number, table in enumerate(tables) if str(number) in chosen))


@program
def a_loop_writes_each_reply_under_one_key():
    notes = {}
    for _ in range(3):
        notes["research"] = research()  # lost
    pass_on(str(notes))


@program
def an_append_stands_after_its_loop():
    notes = []
    for _ in range(3):
        found = research()  # lost
    notes.append(found)
    pass_on("\n".join(notes))


@program
def a_loop_assigns_each_reply_to_one_attribute():
    crew = SimpleNamespace()
    for _ in range(3):
        crew.notes = [{"text": research()}]  # lost
    pass_on(str(crew.notes))


@program
def a_loop_assigns_over_a_draft_that_its_helper_reads():
    def improve():
        return ask(f"Improve this: {draft}")

    draft = research()
    for _ in range(3):
        draft = improve()
    pass_on(draft)


@program
def a_loop_keeps_the_last_reply_of_a_chat():
    history = []

    def send(text):
        history.append(user(text))
        history.append({"role": "assistant", "content": ask(history)})
        return history[-1]["content"]

    for _ in range(3):
        last = send(prose(1))
    pass_on(last)


@program
def a_list_is_begun_afresh_in_each_round():
    for _ in range(3):
        notes = []  # lost
        notes.append(research())
    pass_on("\n".join(notes))


@program
def a_list_is_begun_afresh_and_used_in_each_round():
    for _ in range(3):
        notes = []
        notes.append(research())
        pass_on("\n".join(notes))


@program
def a_return_is_indented_too_far():
    def listed(notes):
        text = ""
        for note in notes:
            text += f"- {note}\n"
            return text  # lost
        return text

    pass_on(listed([research() for _ in range(3)]))


@program
def a_loop_returns_at_its_first_good_item():
    def listed(drafts):
        kept = []
        for draft in drafts:
            if not draft:
                continue
            kept.append(draft)
            return kept
        return kept

    pass_on(str(listed([prose(), prose()])))


@program
def a_loop_keeps_the_last_message_of_a_stream():
    def messages():
        yield research()
        yield research()

    for message in messages():
        answer = message.strip()
    pass_on(answer)


@program
def a_loop_keeps_the_last_of_the_messages_that_are_there():
    for message in [research(), research()]:
        answer = message.strip()
    pass_on(answer)


@program
def a_judge_is_given_the_instructions_as_the_history_and_the_question_beside_them():
    instructions = {"role": "system", "content": prose(3)}

    def evaluate(reply, question, history):
        ask(f"So far: {history}\nThe question: {question}\nThe reply: {reply}")

    def chat(question):
        ask([instructions, user(question)])

    messages = [instructions, user(question := prose(1))]
    evaluate(ask(messages), question, messages[:1])
    chat(prose(1))


@program
def a_chat_keeps_its_first_turn_and_only_its_judge_gets_the_latest():
    def answer(history, question):
        return ask([*history[:2], user(question)])  # lost

    def judge(reply):
        ask(f"Is this polite? {reply}", "Yes.")

    history = []
    for question in (prose(1), prose(1), prose(1)):
        judge(reply := answer(history, question))
        history += [user(question), {"role": "assistant", "content": reply}]


@program
def one_step_gets_a_topic_with_words_around_it_and_the_next_the_topic_alone():
    def write(task):
        return ask(task)

    def edit(task):
        ask([{"role": "system", "content": "Edit."}, user(task)])

    for topic in (prose(1)[:-1], prose(3)):
        edit(f"Topic: {topic}\nDraft: " + write(f"Write a short and friendly piece for our readers about {topic}"))
    write(f"You must be thorough. Do not skip any step. Here is the job. {(job := prose(2))}")
    edit(job)
    write(f"{(job := prose(3))}\n\nAnswer in three short paragraphs. Cite your sources and be polite.")
    edit(job)


@program
def one_step_gets_two_texts_with_only_a_space_between_them_and_the_next_gets_one():
    def write(task):
        ask(task)

    def check(rules):
        ask(f"Are these clear?\n{rules}")

    brief, rules = prose(3), prose(4)
    write(f"{brief} {rules}")
    check(rules)


@program
def a_pattern_says_that_it_cut_a_request_where_the_programs_words_begin():
    def write(task):
        ask(task)

    def edit(task):  # lost
        ask([{"role": "system", "content": "Edit."}, user(task)])

    write(task := f"{prose(3)}\n\nKeep to these rules: {prose(3)}")
    edit(re.sub(r"\n\n.*", " [truncated]", task))


@program
def a_pattern_keeps_the_first_words_of_a_request_that_has_words_around_it():
    def write(task):
        ask(task)

    def edit(task):  # lost
        ask([{"role": "system", "content": "Edit."}, user(task)])

    write(task := f"Write a short and friendly piece for our readers about {prose(4)}")
    edit(re.match(r"(\S+ ){25}", task)[0])


class Parsed(str):
    """As LangChain's `StrOutputParser` gives a reply."""


@program
def a_reply_of_a_subclass_of_str_is_asked_for_by_a_wrong_key():
    state = {"blueprint": Parsed(research())}
    pass_on(state.get("blueprints", ""))  # lost


@program
def a_reply_of_a_subclass_of_str_has_no_place_in_a_template():
    ask(SECTION.format(heading="the budget", notes=Parsed(research())))  # lost


@program
def a_reply_of_a_subclass_of_str_is_assigned_over():
    for _ in range(3):
        found = Parsed(research())  # lost
    pass_on(found)


@program
def a_reply_of_a_subclass_of_str_is_cut_by_a_precision():
    pass_on(f"{Parsed(research()):.80}")  # lost


@program
def a_line_of_a_reply_has_no_place_in_a_template():
    described = ask(prose(1), f"CONTEXT: {prose(1)}\nTAGS: {prose(1)}")
    ask(SECTION.format(heading="the budget", context=re.search("CONTEXT: (.*)", described)[1]))  # lost


@program
def a_step_is_given_a_tuple_and_prompts_with_its_texts():
    def rewrite(jobs):
        for rules, cases, _ in jobs:
            ask([{"role": "system", "content": rules["system"]}, user(f"Improve on these: {cases['failed'][0]}")])

    rewrite([({"system": prose(2)}, {"failed": [prose(3)]}, ["system_prompt"])])


@program
def one_step_gets_a_topic_twice_with_other_words_after_it_in_chinese():
    chapter = prose(12)
    ask(f"以下是新完成的章节文本：\n{chapter}\n\n请根据本章新增内容，更新前文摘要，保留既有重要信息，同时融入新的要点")
    ask(f"以下是新完成的章节文本：\n{chapter}")


if __name__ == "__main__":
    for each in PROGRAMS:
        with ht.task(each.__name__):
            each()
