import dataclasses
import datetime
import pickle
import subprocess
import sys

import pytest
from pydantic import BaseModel, ConfigDict, Field, field_validator

from handoff_trace.contracts import ContractViolation, Filter, MarkdownContract, ModelContract, SchemaContract, enforce
from handoff_trace.errors import InputError


class Source(BaseModel):
    url: str


class Notes(BaseModel):
    summary: str
    sources: list[Source] = Field(min_length=2)


GOOD = '{"summary": "s", "sources": [{"url": "a"}, {"url": "b"}]}'
both = pytest.mark.parametrize("contract", [ModelContract(Notes), SchemaContract(Notes.model_json_schema())])


def problems(contract, payload):
    return [str(problem) for problem in contract.check(payload).problems]


@both
@pytest.mark.parametrize(
    "reply",
    [GOOD, f"```json\n{GOOD}\n```", f"Here is {{it}} [below]:\n{GOOD}\nEnjoy.", f'<think>{{"a": 1}}</think>{GOOD}'],
)
def test_json_is_found_in_a_reply(contract, reply):
    assert problems(contract, reply) == []


@both
@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        ("  ", "the reply is empty"),
        ("No idea.", "the reply holds no JSON"),
        (GOOD[:-8], "the reply is not valid JSON: it stops before its end"),
        ('{"summary": NaN}', "the reply is not valid JSON: NaN is not a JSON number"),
        ("[" * 100_000, "the reply is not valid JSON: it is nested too deeply"),
        ('{"summary": "s"}', "`sources` is required and missing"),
        ('{"summary": "s", "sources": [{"url": "a"}]}', "`sources` should have at least 2 items, not 1"),
        ('{"summary": "s", "sources": [{"url": "a"}, {}]}', "`sources[1].url` is required and missing"),
    ],
    ids=range(8),
)
def test_each_problem_says_where_and_what(contract, reply, problem):
    assert problems(contract, reply) == [problem]


@both
def test_every_missing_field_is_marked_once(contract):
    assert [(p.path, p.missing) for p in contract.check({}).problems] == [("summary", True), ("sources", True)]


@both
def test_a_problem_does_not_quote_the_value(contract):
    found = problems(contract, {"summary": ["secret"], "sources": "secret"})
    assert len(found) == 2
    assert "secret" not in " ".join(found)


@both
def test_the_prompt_holds_the_schema_and_an_instance_meets_it(contract):
    assert '"minItems":2' in contract.prompt
    assert problems(contract, Notes.model_validate_json(GOOD)) == []


def test_a_strict_model_takes_json_and_its_validators_speak():
    class Visit(BaseModel):
        model_config = ConfigDict(strict=True)
        day: datetime.date

        @field_validator("day")
        @classmethod
        def weekday(cls, day):
            if day.weekday() > 4:
                raise ValueError("pick a weekday")
            return day

    assert ModelContract(Visit).check('{"day": "2024-01-01"}').value.day == datetime.date(2024, 1, 1)
    assert problems(ModelContract(Visit), '{"day": "2024-01-06"}') == ["`day` is invalid: pick a weekday"]


def test_data_that_is_not_json_is_a_problem():
    assert problems(SchemaContract({}), {"a": {1}}) == ["the payload is not JSON data: it holds a set"]


@pytest.mark.parametrize("target", ["other.json", "#/$defs/absent", "urn:example:schema"])
def test_a_reference_outside_the_schema_is_refused_at_once(target):
    with pytest.raises(InputError, match="Nothing is fetched"):
        SchemaContract({"properties": {"a": {"items": {"$ref": target}}}})


def test_a_reference_to_a_real_file_is_not_followed(tmp_path):
    (tmp_path / "other.json").write_text("{}")
    with pytest.raises(InputError, match="Nothing is fetched"):
        SchemaContract({"$ref": (tmp_path / "other.json").as_uri()})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SchemaContract({"type": "text"}), "not a JSON Schema: at type"),
        (lambda: SchemaContract(Notes), "as a dict"),
        (lambda: ModelContract({}), "pydantic model class"),
        (lambda: MarkdownContract(words=(10, 5)), "the least and the most"),
        (lambda: MarkdownContract(sections="Summary"), "list of headings"),
        (lambda: Filter(["a"]), "names of fields"),
        (lambda: Filter("a")("text"), "a str has no fields"),
        (lambda: enforce("{}", Notes), "wrap it in ModelContract"),
    ],
)
def test_a_bad_declaration_says_how_to_write_it(make, message):
    with pytest.raises(InputError, match=message):
        make()


ARTICLE = MarkdownContract(sections=["Findings"], words=(5, 6))


@pytest.mark.parametrize(
    "text",
    [
        "# Buses\n## Findings\nThey ran late.",
        "Buses\n=====\n### 2. **findings**:\n- They\n- [ran](http://a.example/b) late.",
        "```markdown\n# Buses\n## Findings\nThey ran late.\n```",
        "# Buses\n## Findings\n公交晚点",
    ],
)
def test_markdown_is_judged_as_a_reader_sees_it(text):
    assert problems(ARTICLE, text) == []


def test_markdown_lists_every_broken_rule():
    assert problems(ARTICLE, "Buses\n\n```\n## Findings\n```") == [
        '`title` is missing: the first line should begin with "# "',
        '`Findings` is missing: add a section headed "## Findings"',
        "the text should have 5 to 6 words, not 2",
    ]
    assert problems(ARTICLE, "# Buses\n## Findings\n" + "word " * 5) == ["the text should have 5 to 6 words, not 7"]
    assert problems(ARTICLE, None) == ["the payload should be text, not NoneType"]


@pytest.mark.parametrize("make", [dict, Notes.model_construct, dataclasses.make_dataclass("N", ["summary", "sources"])])
def test_a_filter_splits_fields_without_losing_any(make):
    notes, only = make(summary="s", sources=[]), Filter("summary", "absent")
    assert (only(notes), only.rest(notes)) == ({"summary": "s"}, {"sources": []})


def test_a_violation_lists_ten_problems_and_counts_the_rest():
    with pytest.raises(ContractViolation) as raised:
        enforce([0] * 25, SchemaContract({"items": {"type": "string"}}))
    assert str(raised.value).endswith('`[9]` should be of type "string"; and 15 more')
    assert len(pickle.loads(pickle.dumps(raised.value)).problems) == 25


def test_importing_loads_no_validator():
    heavy = "{'pydantic', 'jsonschema', 'markdown_it', 'opentelemetry', 'duckdb'}"
    code = f"import sys, handoff_trace.contracts; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
