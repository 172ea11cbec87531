"""A field that a Jinja template prints and its record lacks."""

import pytest

from tests.record.watch.watching import Project

PROGRAM = """
    import jinja2
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader("."), {options})
    PROMPT = "Answer from these: {template}"
    def answer(documents):
        ask({load}.render(documents=documents))
    finding = ask("Read the contract.", "The supplier may raise its prices at any time, and need give no notice.")
    answer([{{"content": finding}}])
"""
WRONG = "{% for each in documents %}{{ each.passage }}{% endfor %}"


def run(folder, template, load="environment.from_string(PROMPT)", options=""):
    project = Project(folder).write(PROGRAM.format(template=template, load=load, options=options))
    project.exec()
    return project


@pytest.mark.parametrize("options", ["", "finalize=lambda value: str(value)"])
def test_it_is_a_loss_where_the_template_prints_it(tmp_path, options):
    project = run(tmp_path, WRONG, options=options)
    assert project.losses() == [("dropped", project.line("each.passage"))]


def test_in_a_templates_own_file_it_is_at_that_line(tmp_path):
    (tmp_path / "prompt.j2").write_text(f"Answer from these:\n{WRONG}\n")
    assert run(tmp_path, "", "environment.get_template('prompt.j2')").losses() == [("dropped", "prompt.j2:2")]


@pytest.mark.parametrize(
    "template",
    [
        "{% for each in documents %}{{ each.title }}{{ each.content }}{% endfor %}",
        "{% for each in documents %}{% if each.passage %}{{ each.passage }}{% endif %}{{ each.content }}{% endfor %}",
    ],
)
def test_an_optional_field_beside_the_text_is_not(tmp_path, template):
    assert run(tmp_path, template).losses() == []
