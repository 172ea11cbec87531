"""A contract given as a pydantic model."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from handoff_trace.contracts.contract import Checked, Contract
from handoff_trace.contracts.json_text import missing_at, path_text, problem_at, read_reply, schema_prompt
from handoff_trace.errors import InputError
from handoff_trace.spans.contract import Problem

if TYPE_CHECKING:
    from pydantic import BaseModel

M = TypeVar("M", bound="BaseModel")


class ModelContract(Contract[M]):
    """The payload, JSON text or plain data, must validate as the model. The consumer gets the instance."""

    def __init__(self, model: type[M], *, name: str | None = None) -> None:
        if not (isinstance(model, type) and hasattr(model, "model_validate")):
            raise InputError(
                f"ModelContract takes a pydantic model class, not {model!r}; for a dict, use SchemaContract"
            )
        self.name = name or model.__name__
        self._model = model

    @property
    def schema(self) -> dict[str, Any]:
        """The JSON Schema, for a server that can hold a model to one."""
        from pydantic.json_schema import GenerateJsonSchema

        class Untitled(GenerateJsonSchema):
            """A title that only repeats its field's name costs tokens in every prompt."""

            def field_title_should_be_set(self, schema: Any) -> bool:
                return False

        return self._model.model_json_schema(schema_generator=Untitled)

    @property
    def prompt(self) -> str:
        return schema_prompt(self.schema)

    def check(self, payload: object) -> Checked:
        from pydantic import BaseModel, ValidationError

        parsed = read_reply(payload) if isinstance(payload, str) else Checked(payload)
        if parsed.problems:
            return parsed
        try:
            if isinstance(payload, str):
                # As JSON, so that a strict model still takes a date or a tuple in the only form that JSON has for it.
                return Checked(self._model.model_validate_json(json.dumps(parsed.value)))
            if isinstance(payload, BaseModel) and not isinstance(payload, self._model):
                payload = payload.model_dump(by_alias=True)
            return Checked(self._model.model_validate(payload))
        except ValidationError as error:
            return Checked(parsed.value, tuple(map(_problem, error.errors())))


def _problem(error: Mapping[str, Any]) -> Problem:
    if error["type"] == "missing":
        return missing_at(error["loc"])
    if error["type"] == "extra_forbidden":
        return problem_at(error["loc"], "is not allowed")
    subject, should, rest = error["msg"].partition(" should ")
    if should and " " not in subject:
        return problem_at(error["loc"], f"should {rest.replace(' after validation', '')}")
    path, message = path_text(error["loc"]), error["msg"].removeprefix("Value error, ")
    return Problem(path, f"is invalid: {message}" if path else message)
