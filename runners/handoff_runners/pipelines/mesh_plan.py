"""All that the mesh's planner may say, and the checks that a plan passes before anything runs."""

from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from handoff_runners.pipelines.shop import TOOLBOXES

# The enum guides a server that holds the model to the schema; `_runnable` catches what gets past one that does not.
Executor = Annotated[str, Field(json_schema_extra={"enum": [*TOOLBOXES]})]


class Assignment(BaseModel):
    model_config = ConfigDict(extra="forbid")

    executor: Executor
    task: str = Field(min_length=1)
    depends_on: list[Executor] = Field(max_length=len(TOOLBOXES) - 1)


class Plan(BaseModel):
    model_config = ConfigDict(extra="forbid")

    steps: list[Assignment] = Field(min_length=1, max_length=len(TOOLBOXES))

    @model_validator(mode="after")
    def _runnable(self) -> Self:
        names = [step.executor for step in self.steps]
        for step in self.steps:
            if step.executor not in TOOLBOXES:
                raise ValueError(f"there is no executor {step.executor}: use {', '.join(TOOLBOXES)}")
            if names.count(step.executor) > 1:
                raise ValueError(f"{step.executor} is used twice: give it one task that covers both")
            if unknown := [name for name in step.depends_on if name not in names]:
                raise ValueError(f"{step.executor} depends on {unknown[0]}, which is not in the plan")
        try:
            self.in_order()
        except CycleError as error:
            raise ValueError(f"depends_on has a cycle: {' -> '.join(error.args[1])}") from None
        return self

    def in_order(self) -> list[Assignment]:
        """Each step after those that it depends on."""
        steps = {step.executor: step for step in self.steps}
        return [steps[name] for name in TopologicalSorter({n: s.depends_on for n, s in steps.items()}).static_order()]

    def __str__(self) -> str:
        return "\n".join(
            f"{step.executor}: {step.task}" + (f" (after {', '.join(step.depends_on)})" if step.depends_on else "")
            for step in self.steps
        )
