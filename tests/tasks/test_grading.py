import pytest

from handoff_tasks import Task, check_tasks, get_grader, grade, load_tasks
from handoff_trace.errors import InputError


def task(*labels):
    return Task("t", "source", {"answer": labels})


@pytest.mark.parametrize(
    ("grader", "label", "answer", "correct"),
    [
        ("keyword", "Disk Full", "the DISK\nfull alarm", True),
        ("keyword", "café's", "CAFE\u0301’S till", True),
        ("keyword", "disk", "memory", False),
        ("exact", "Paris", " paris. ", True),
        ("exact", "Paris", "Paris, France", False),
        ("regex", r"v\d+\.\d", "It was V12.3", True),
        ("regex", r"^\d+$", "12a", False),
        ("numeric", "1200", "3 boxes of 400 cost $1,200.00.", True),
        ("numeric", "250", "250ms at p99", True),
        ("numeric", "-3", "It fell to −3", True),
        ("numeric", "3", "-3", False),
        ("numeric", "3", "version 1.2.3", False),
        ("numeric", "3", "three", False),
        ("numeric:0.1", "0.3", "0.4", True),
        ("numeric:0.1", "0.3", "0.41", False),
        ("numeric:5%", "200", "190", True),
        ("numeric:5%", "200", "189", False),
    ],
)
def test_built_in_graders(grader, label, answer, correct):
    (result,) = grade(task(label), {"answer": answer}, get_grader(grader))
    assert result.correct is correct


def test_a_missing_field_is_wrong_and_a_broken_reply_is_unparsed():
    two = Task("t", "source", {"a": ("x",), "b": ("y",)})
    assert [(g.correct, g.answer, g.unparsed) for g in grade(two, '{"a": "x"}')] == [
        (True, "x", False),
        (False, None, False),
    ]
    assert [(g.correct, g.unparsed) for g in grade(two, "x and y")] == [(False, True)] * 2


def test_an_ungraded_task_has_no_grades():
    assert grade(Task("t", "source"), "anything") == ()


def test_a_tasks_own_grader_overrides_the_runs():
    mixed = Task("t", "source", {"a": ("4",), "b": ("4",)}, graders={"a": "numeric"})
    assert [g.correct for g in grade(mixed, {"a": "42", "b": "42"}, "keyword")] == [False, True]


def test_copying_the_source_is_flagged_and_still_graded():
    for item in load_tasks("long-incidents"):
        grades = grade(item, dict.fromkeys(item.expected, item.input))
        assert all(g.correct and g.echo for g in grades)


def test_quoting_one_sentence_is_no_echo():
    for item in load_tasks("incidents") + load_tasks("long-incidents"):
        sentence = max(item.input.split(". "), key=len)
        assert not any(g.echo for g in grade(item, dict.fromkeys(item.expected, sentence)))


@pytest.mark.parametrize(
    ("grader", "label", "message"),
    [
        ("regex", "(", 'task "t", field "answer": "." is not a regular expression'),
        ("numeric", "ten", '"ten" is not a number'),
        ("numeric", "1,5", "not a number"),
        ("numeric:-1", "1", "not a tolerance"),
        ("keyword", " ", "empty"),
        ("keyword:x", "a", "takes no option"),
        ("fuzzy", "a", "use keyword, exact"),
    ],
)
def test_bad_graders_and_labels_are_refused_up_front(grader, label, message):
    with pytest.raises(InputError, match=message):
        check_tasks([task(label)], grader)


def test_a_users_function_grades_and_its_faults_are_named(project):
    (project / "marks.py").write_text(
        "def longer(answer, expected): return len(answer) > len(expected[0])\n"
        "def score(answer, expected): return 0.1\n"
        "def broken(answer, expected): return 1 / 0\n"
        "def lonely(answer): return True\n"
    )
    assert [grade(task("abc"), reply, "marks:longer")[0].correct for reply in ("ab", "abcd")] == [False, True]
    with pytest.raises(InputError, match="True or False"):
        grade(task("a"), "a", "marks:score")
    with pytest.raises(InputError, match=r"ZeroDivisionError.*marks\.py, line 3"):
        grade(task("a"), "a", "marks:broken")
    with pytest.raises(InputError, match=r"\(answer, expected\)"):
        check_tasks([task("a")], "marks:lonely")
