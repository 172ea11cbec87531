"""Scripts and notebooks that have no functions are watched as functions are."""

import pytest

pytestmark = pytest.mark.slow

REVIEWS = [
    "The contract lets the supplier raise its prices at any time without notice.",
    "The budget has no room for the second year of the maintenance agreement.",
]
SET_UP = f"""
reviews = [ask(f"Review part {{n}} of the offer.", reply) for n, reply in enumerate({REVIEWS})]
client = "the harbour office"
together = ""
"""
FAULTS = """
for review in reviews:
    together += "# Review\\n"
    together = review + "\\n"
letter = (f"Weigh these reviews for {client}: {together}"
          "Address your verdict to {client}.")
ask(letter)
"""
HEALTHY = """
def answer():
    ask(together)
for review in reviews:
    together = f"Answer this review: {review}"
    answer()
ask("Address a letter to {client}.".format(client=client))
ask("Write a letter that has {first_name} where the name goes.")
"""


def run(project, second, in_cells, counts=True):
    if not in_cells:
        return project.write(SET_UP + second).exec()
    project.needs("IPython")
    cells = ["from calls import ask", SET_UP.strip(), second.strip()]
    shell = "from IPython.core.interactiveshell import InteractiveShell\nshell = InteractiveShell.instance()\n"
    source = f"{shell}for cell in {cells}:\n    shell.run_cell(cell, store_history={counts}).raise_error()"
    return project.write("", "calls.py").write(source, prelude=False).exec(IPYTHONDIR=project.folder / "ipython")


def test_a_script_assigns_over_a_reply_and_lacks_an_f(project):
    run(project, FAULTS, in_cells=False)
    lines = [("truncated", project.line("together = review")), ("dropped", project.line("Address your"))]
    assert sorted(project.losses()) == sorted(lines)


@pytest.mark.parametrize("counts", [True, False])
def test_a_cell_has_its_number_and_knows_the_variables_that_earlier_cells_set(project, counts):
    run(project, FAULTS, in_cells=True, counts=counts)
    assert sorted(project.losses()) == [("dropped", "In[3]:5"), ("truncated", "In[3]:3")]


def test_a_reply_is_not_the_answer_just_because_the_same_helper_is_asked_last(project):
    project.write(f"""
        plan = ask(f"Make a plan for checking {{'the offer'}}.", {REVIEWS[0]!r})
        ask(f"Carry out this plan for {{'the offer'}}: {{plan[0]}}")
    """).exec()
    [note] = project.check()["findings"]
    assert (note["severity"], note["lost"]) == ("note", REVIEWS[0])


@pytest.mark.parametrize("in_cells", [False, True])
def test_a_variable_that_a_function_reads_and_a_template_that_is_filled_are_no_loss(project, in_cells):
    run(project, HEALTHY, in_cells)
    assert project.losses() == []


def test_a_wrong_key_is_told_at_the_call_of_a_task_that_the_asking_code_started(project):
    source = f"""
        import asyncio
        async def send(messages):
            ask(messages)
        async def chat(history):
            messages = [{{"role": each["role"], "content": each.get("content_text", "")}} for each in history]
            await asyncio.create_task(send([*messages, {{"role": "user", "content": "What should we do now?"}}]))
        asyncio.run(chat([{{"role": "user", "content": {REVIEWS[0]!r}}}]))
    """
    project.write(source).exec()
    assert project.losses() == [("dropped", project.line("content_text"))]
