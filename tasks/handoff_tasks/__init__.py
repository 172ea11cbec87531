"""Task files, graders and the bundled task sets."""

from handoff_tasks.answer import Answer, parse_answer
from handoff_tasks.files import bundled_sets, load_tasks
from handoff_tasks.graders import Grader, get_grader
from handoff_tasks.grading import Grade, check_tasks, grade
from handoff_tasks.importing import load_object
from handoff_tasks.task import Task

__all__ = [
    "Answer",
    "Grade",
    "Grader",
    "Task",
    "bundled_sets",
    "check_tasks",
    "get_grader",
    "grade",
    "load_object",
    "load_tasks",
    "parse_answer",
]
