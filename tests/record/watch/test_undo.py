"""A cut that is undone gives what the program would give with its line edited."""

import random

from tests.record.watch import spellings

TEXT = spellings.notes(random.Random(1))


def test_every_cut_that_was_stored_can_be_undone_by_its_line_and_expression(project):
    functions = "".join(spellings.function(f"cut_{n}", each)[0] for n, each in enumerate(spellings.LOSSY))
    results = f"""
def results():
    return [globals()[f"cut_{{n}}"]({TEXT!r}, {TEXT.splitlines()!r}, 150) for n in range({len(spellings.LOSSY)})]
"""
    each_in_turn = f"""
if __name__ == "__main__":
    for n in range({len(spellings.LOSSY)}):
        ask(globals()[f"cut_{{n}}"]({TEXT!r}, {TEXT.splitlines()!r}, 150))
"""
    project.write(functions + results + each_in_turn, "cuts.py").exec("cuts.py")
    cuts = {(*cut.source.rsplit(":", 1), cut.expression) for cut in project.observations()}
    undoing = f"""
        import re
        from handoff_trace.record import watch
        undone = set()
        watch.on_undone(lambda file, line, expression: undone.add((file, str(line), expression)))
        for file, line, expression in {cuts!r}:
            watch.undo(file, int(line), expression)
        import cuts
        for spelling, result in zip({spellings.LOSSY!r}, cuts.results()):
            if not set(re.findall(r"\\d{{3}}", {TEXT!r})) <= set(re.findall(r"\\d{{3}}", result)):
                print(spelling)
        assert undone == {cuts!r}
    """
    assert project.write(undoing, prelude=False).exec().stdout == ""


def undone(project, source, line, expression):
    project.write(source, "cuts.py")
    at = int(project.line(line, "cuts.py").split(":")[1])
    undoing = (
        f"from handoff_trace.record import watch\nwatch.undo({str(project.folder / 'cuts.py')!r}, {at}, {expression!r})"
    )
    return project.write(f"{undoing}\nimport cuts", prelude=False)


def test_a_file_is_read_whole_with_its_limit_undone(project):
    source = """
        with open(__file__) as file:
            text = file.read(10)
        print("the end of the file" in text)
    """
    assert undone(project, source, "file.read", "file.read(10)").exec().stdout == "True\n"


def test_a_loop_that_assigns_over_its_replies_keeps_them_all_when_that_is_undone(project):
    source = """
        for _ in range(2):
            for topic in ("snow", "huts"):
                notes = ask(f"Look into {topic}.", f"On {topic}.")
            print(notes.split("\\n\\n"))
    """
    line = 'notes = ask(f"Look into {topic}.", f"On {topic}.")'
    assert undone(project, source, line, line).exec().stdout == "['On snow.', 'On huts.']\n" * 2


def test_a_loop_gathers_all_with_its_reset_or_its_early_return_undone(project):
    source = """
        def early(topics):
            found = []
            for topic in topics:
                found.append(topic)
                return found
        for topic in ("snow", "huts"):
            notes = []
            notes.append(topic)
        print(early(["snow", "huts"]), notes)
    """
    assert undone(project, source, "return found", "return found").exec().stdout == "['snow', 'huts'] ['huts']\n"
    assert undone(project, source, "notes = []", "notes = []").exec().stdout == "['snow'] ['snow', 'huts']\n"


def test_an_agents_loop_still_runs_with_its_window_undone(project):
    source = """
        history, turns = [], iter(range(5))
        while (lambda _: next(turns, None) is not None)(history):
            history = history[-2:] + ["turn"]
        print(len(history))
    """
    assert undone(project, source, "[-2:]", "history[-2:]").exec().stdout == "5\n"


def test_a_loop_that_cannot_end_with_its_cut_undone_is_stopped_and_says_why(project):
    source = """
        def send(history):
            assert len(history) < 3
        history = ["turn"] * 5
        while True:
            try:
                send(history)
                break
            except AssertionError:
                history = history[1:]
    """
    error = undone(project, source, "[1:]", "history[1:]").exec(status=1).stderr
    assert f"{project.line('history[1:]', 'cuts.py')} does not end with `history[1:]` undone" in error
