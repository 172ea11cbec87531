"""Attribute names of the span format. docs/span-format.md describes each."""

from typing import Literal

Kind = Literal["run", "task", "step", "llm", "tool", "handoff", "remark"]

KIND = "handoff.kind"
# "interrupted" or "paused": a span that ended early without failing.
STATUS = "handoff.status"
# How many secrets, or parts of secrets, are masked in this span.
MASKED = "handoff.masked"
# On a span of other instrumentation: spans of ours record the same work, so this one is not counted.
REPEATS = "handoff.repeats"
INPUT = "handoff.input"
OUTPUT = "handoff.output"
FILE = "code.file.path"
LINE = "code.line.number"

RUN_ID = "handoff.run.id"
RUN_NAME = "handoff.run.name"
RUN_PIPELINE = "handoff.run.pipeline"
RUN_MODEL = "handoff.run.model"
RUN_PARENT = "handoff.run.parent"
RUN_REPLAYED = "handoff.run.replayed"
RUN_SETTINGS = "handoff.run.settings"

TASK_ID = "handoff.task.id"
TASK_REPEAT = "handoff.task.repeat"
TASK_EXPECTED = "handoff.task.expected"

# True where an experiment can skip the step or change its arguments: a decorated function that is no generator.
STEP_SKIPPABLE = "handoff.step.skippable"
STEP_ATTEMPT = "handoff.step.attempt"
# Absent when the reads are unknown; an empty list means that the step read nothing.
STEP_READS = "handoff.step.reads"
# What a graph framework knows of its shared state around this span, as JSON.
STATE = "handoff.state"

PRODUCERS = "handoff.producers"
CONSUMER = "handoff.consumer"
KEY = "handoff.key"
PRODUCED = "handoff.produced"
SEEN = "handoff.seen"
BOUNDARY = "handoff.boundary"
CHANGED = "handoff.changed"
INTENDED = "handoff.intended"
REFERENCE = "handoff.reference"

OPERATION = "gen_ai.operation.name"
PROVIDER = "gen_ai.provider.name"
REQUEST_MODEL = "gen_ai.request.model"
INPUT_MESSAGES = "gen_ai.input.messages"
OUTPUT_MESSAGES = "gen_ai.output.messages"
INPUT_TOKENS = "gen_ai.usage.input_tokens"
OUTPUT_TOKENS = "gen_ai.usage.output_tokens"
FINISH_REASONS = "gen_ai.response.finish_reasons"
TOOL_NAME = "gen_ai.tool.name"
LLM_REQUEST = "handoff.llm.request"
LLM_LOAD_MS = "handoff.llm.load_ms"
# "replay" or "reuse": no model was called, and LLM_RECORDED_MS stands in for the span's duration.
LLM_SERVED = "handoff.llm.served"
LLM_RECORDED_MS = "handoff.llm.recorded_ms"
LLM_WINDOW = "handoff.llm.context_window"
LLM_OVERFLOW = "handoff.llm.overflow"
# The program stopped reading a stream before its end.
LLM_ABANDONED = "handoff.llm.abandoned"

SCORE_EVENT = "gen_ai.evaluation.result"
SCORE_NAME = "gen_ai.evaluation.name"
SCORE_VALUE = "gen_ai.evaluation.score.value"
SCORE_EXPLANATION = "gen_ai.evaluation.explanation"
SCORE_ANSWER = "handoff.score.answer"
SCORE_FLAGS = "handoff.score.flags"

ACCEPT_EVENT = "handoff.accept"
ACCEPT_KIND = "handoff.accept.kind"
ACCEPT_REASON = "handoff.accept.reason"


def type_key(payload_key: str) -> str:
    """The attribute that is "json" when a payload is structured. Text is stored bare, so it reads well anywhere."""
    return f"{payload_key}_type"
