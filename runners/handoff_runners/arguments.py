"""Reading the NAME=VALUE arguments that shape a run."""

import difflib
import math
from collections.abc import Sequence
from typing import Any, Literal

import ollama
import pydantic

from handoff_runners.models.choice import ModelChoice
from handoff_runners.pipeline import Pipeline, literal
from handoff_trace.errors import InputError


class _Options(ollama.Options):
    """With those that the server takes and the client's class does not list."""

    min_p: float | None = None
    think: bool | Literal["low", "medium", "high"] | None = None
    keep_alive: float | str | None = None


def read_choice(models: Sequence[str], options: Sequence[str]) -> ModelChoice:
    for_all = [model for model in models if "=" not in model]
    if len(set(for_all)) > 1:
        raise InputError("--model names several models for every step. Give one, and others as --model STEP=MODEL.")
    step_models = _pairs([model for model in models if "=" in model], "--model", "STEP=MODEL")
    if not all([*for_all, *step_models.values()]):
        raise InputError("--model is missing the model's name. Write --model MODEL or --model STEP=MODEL.")
    typed = {key: _model_option(key, text) for key, text in _pairs(options, "--option", "KEY=VALUE").items()}
    return ModelChoice(for_all[0] if for_all else None, step_models, typed)


def read_pipeline_options(pipelines: Sequence[Pipeline], settings: Sequence[str]) -> list[dict[str, Any]]:
    """Each pipeline's share of the `--set` arguments. At least one of them must take each."""
    given = _pairs(settings, "--set", "NAME=VALUE")
    known = dict.fromkeys(name for pipeline in pipelines for name in pipeline.options)
    if unknown := [name for name in given if name not in known]:
        names = " or ".join(dict.fromkeys(pipeline.name for pipeline in pipelines))
        others = f"The options are: {', '.join(known)}." if known else "The model's settings go in --option."
        raise InputError(f'"{unknown[0]}" is not an option of {names}. {others}')
    return [pipeline.read_options(given) for pipeline in pipelines]


def _pairs(arguments: Sequence[str], flag: str, form: str) -> dict[str, str]:
    pairs = {}
    for argument in arguments:
        name, equals, value = argument.partition("=")
        if not (name.strip() and equals):
            raise InputError(f'{flag} takes {form}, not "{argument}".')
        pairs[name.strip()] = value
    return pairs


def _model_option(key: str, text: str) -> Any:
    known = list(_Options.model_fields)
    if key not in known:
        # Ollama would ignore it, and the run would silently measure something else.
        close = difflib.get_close_matches(key, known, 1)
        hint = f"Did you mean {close[0]}?" if close else f"It has: {', '.join(sorted(known))}."
        raise InputError(f'Ollama has no option "{key}". {hint}')
    value = literal(text)
    if key == "stop" and not isinstance(value, list):
        value = [text]
    try:
        checked = _Options(**{key: value})[key]
    except pydantic.ValidationError as error:
        raise InputError(f'--option {key} cannot be "{text}": {error.errors()[0]["msg"].lower()}.') from None
    if checked is None or (isinstance(checked, float) and not math.isfinite(checked)):
        raise InputError(f'--option {key} cannot be "{text}". Give it a value, or leave it out.')
    return checked
