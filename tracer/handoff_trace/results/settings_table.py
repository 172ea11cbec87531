"""What `[tool.handoff-trace]` may hold."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from handoff_trace.errors import InputError
from handoff_trace.model.findings import Kind

_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Tolerance = Literal["keeps_less", "strikes_more", "flow_falls", "accuracy_falls"]
_EXAMPLES = {
    "accept": "Start each entry with [[tool.handoff-trace.accept]], and give kind, key, producer or consumer.",
    "baseline": "Give keeps_less, strikes_more, flow_falls or accuracy_falls, each from 0 to 100.",
    "prices": 'Give prices per million tokens: "llama3.1:8b" = { input = 0.1, output = 0.4, cached_input = 0.01 }.',
    "currency": 'Give a sign or a code: currency = "€".',
    "keep": """Give a list of regular expressions: keep = ["do not refund", 'ORD-\\d+'].""",
}
_PROBLEMS = {
    "extra_forbidden": "unknown key",
    "missing": "it is missing",
    "model_type": "it must be a table",
    "list_type": "it must be a list",
    "string_type": "it must be text in quotes",
}


def checked_pattern(pattern: str) -> str:
    """Raises ValueError for a pattern that cannot stand for a fact."""
    try:
        if re.search(pattern, ""):
            raise ValueError(f'"{pattern}" matches empty text')
    except re.error as error:
        raise ValueError(f'"{pattern}" is not a regular expression: {error}') from None
    return pattern


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _AcceptEntry(_Strict):
    kind: Kind | None = None
    key: str | None = None
    producer: str | None = None
    consumer: str | None = None
    reason: str = ""

    @model_validator(mode="after")
    def _names_something(self) -> Self:
        if not self.model_fields_set - {"reason"}:
            raise ValueError("it would accept every finding")
        return self


class _PriceEntry(_Strict):
    input: _Amount
    output: _Amount
    cached_input: _Amount | None = None


class SettingsTable(_Strict):
    accept: list[_AcceptEntry] = []
    baseline: dict[_Tolerance, Annotated[float, Field(ge=0, le=100)]] = {}
    prices: dict[str, _PriceEntry] = {}
    currency: str = "$"
    keep: list[Annotated[str, AfterValidator(checked_pattern)]] = []


def read_table(table: object, where: str) -> SettingsTable:
    try:
        return SettingsTable.model_validate(table)
    except ValidationError as error:
        first = error.errors()[0]
    path = first["loc"]
    place = "".join(f" entry {part + 1}" if isinstance(part, int) else f", {part}" for part in path if part != "[key]")
    problem = _PROBLEMS.get(first["type"]) or first["msg"].removeprefix("Value error, ")
    given = f', not "{first["input"]}"' if first["type"] == "literal_error" else ""
    advice = _EXAMPLES.get(str(path[0]) if path else "", f"The keys are {', '.join(SettingsTable.model_fields)}.")
    raise InputError(f"{where}{place}: {problem}{given}. {advice}")
