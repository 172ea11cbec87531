"""Which model each step gets, and with what options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

# Ollama takes these beside `options`, and ignores them inside it.
TOP_LEVEL = ("think", "keep_alive")
_SEED = 7


@dataclass(frozen=True, slots=True)
class ModelChoice:
    model: str | None = None
    # From a step's name, or a pattern such as "executor*", to its model.
    step_models: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def temperature(self) -> float:
        return float(self.options.get("temperature", 0))

    def seed(self, repeat: int) -> int:
        return int(self.options.get("seed", _SEED)) + repeat

    def model_for(self, steps: Sequence[str]) -> str | None:
        """The model of the innermost of these nested steps that has one of its own."""
        for step in steps:
            if step in self.step_models:
                return self.step_models[step]
            for pattern, model in self.step_models.items():
                if fnmatchcase(step, pattern):
                    return model
        return self.model

    def settings(self, repeat: int, max_tokens: int) -> dict[str, Any]:
        """A request's sampling settings. The user's options outrank the pipeline's token limit."""
        options = {"temperature": 0, "num_predict": max_tokens, **self.options, "seed": self.seed(repeat)}
        # Thinking is off unless asked for: it would use up a step's token limit before the answer starts.
        beside = {"think": False} | {key: options.pop(key) for key in TOP_LEVEL if key in options}
        return {"options": options, **beside}
