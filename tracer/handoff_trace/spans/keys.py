"""Attribute names of the span format. docs/span-format.md describes each."""

from typing import Literal

Kind = Literal["run", "task", "step", "llm", "tool", "handoff", "remark"]
# "container": a graph, crew, team or workflow, which only runs other steps. "agent": a model's loop over tools.
# "function": the user's unmarked function, known from the stack. "parser": it turns a model's reply into data.
StepRole = Literal["container", "agent", "function", "parser"]
# What watched code did. "limit": a slice or the like. "split": it took one piece of a text that it split at a marker.
# "overwrite": it assigned over a text that it was building, before anything had read that.
# "missing_f": a placeholder that names the function's own variables. "unused_argument": a template has no place for it.
# "empty_field": a prompt has nothing in a template's field. "filled_field": another prompt has something there.
Operation = Literal[
    "limit",
    "split",
    "overwrite",
    "missing_key",
    "unnamed_key",
    "placeholder",
    "unnamed_placeholder",
    "missing_f",
    "empty_field",
    "filled_field",
    "unused_argument",
    "unread_variable",
]
# Those that keep a part of a whole.
CUTS: tuple[Operation, ...] = ("limit", "split", "overwrite")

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
FUNCTION = "code.function.name"
# What the recorder knows that it did not see, as a list of phrases. On a run's span, it holds for the whole run.
UNSEEN = "handoff.unseen"

RUN_ID = "handoff.run.id"
RUN_NAME = "handoff.run.name"
RUN_PIPELINE = "handoff.run.pipeline"
RUN_MODEL = "handoff.run.model"
RUN_PARENT = "handoff.run.parent"
RUN_REPLAYED = "handoff.run.replayed"
# How `exec` ran the program, as JSON with a seal that only this user on this machine can make.
RUN_COMMAND = "handoff.run.command"
RUN_SETTINGS = "handoff.run.settings"

# The thread or session id. Traces that share it are the turns of one conversation.
CONVERSATION = "gen_ai.conversation.id"
# The id of the call whose reply answers this turn, as against a moderation or title call. On that call or a remark.
TURN_ANSWER = "handoff.turn.answer"

TASK_ID = "handoff.task.id"
TASK_REPEAT = "handoff.task.repeat"
TASK_EXPECTED = "handoff.task.expected"

# True where an experiment can skip the step or change its arguments: a decorated function that is no generator.
STEP_SKIPPABLE = "handoff.step.skippable"
# One of `StepRole`.
STEP_ROLE = "handoff.step.role"
# Its program is not in Python, so only its model calls were recorded.
STEP_OUTSIDE_PYTHON = "handoff.step.outside_python"
# Other names that an accept rule may use for it: those of earlier releases, or a CrewAI task's beside its role.
STEP_ALIASES = "handoff.step.aliases"
# The agent from which this one took over the conversation.
STEP_HANDED_FROM = "handoff.step.handed_from"
# The package that ran it, and the user's settings on it that cut or filter, each as "name=value".
STEP_FRAMEWORK = "handoff.step.framework"
STEP_SETTINGS = "handoff.step.settings"
STEP_ATTEMPT = "handoff.step.attempt"
# The instructions that an agent was set up with, as text, whether or not its framework then sent them.
STEP_INSTRUCTIONS = "handoff.step.instructions"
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
# The part of INPUT_TOKENS that the server read from its cache.
CACHED_TOKENS = "gen_ai.usage.cache_read.input_tokens"
REASONING_TOKENS = "gen_ai.usage.reasoning.output_tokens"
RESPONSE_ID = "gen_ai.response.id"
PREVIOUS_RESPONSE_ID = "gen_ai.request.previous_response.id"
FINISH_REASONS = "gen_ai.response.finish_reasons"
TOOL_NAME = "gen_ai.tool.name"
TOOL_CALL_ID = "gen_ai.tool.call.id"
# "datastore" for a retriever.
TOOL_TYPE = "gen_ai.tool.type"
# The stored result is the very value that the tool returned: text or plain JSON types, uncut.
TOOL_EXACT = "handoff.tool.exact"
# Whether an experiment can answer the tool from the record, without running it.
TOOL_HOLDABLE = "handoff.tool.holdable"
# Where the result is not plain JSON, the classes of its parts, as JSON. An experiment rebuilds it from them.
TOOL_TYPES = "handoff.tool.types"
# The "host:port" of a model call's server; and on a remark, that of a request other than GET or HEAD outside any tool.
LLM_SERVER = "handoff.llm.server"
SENT_TO = "handoff.sent_to"
# The name of the file in `providers/` that reads LLM_REQUEST.
LLM_API = "handoff.llm.api"
LLM_REQUEST = "handoff.llm.request"
# The reply in its API's own unstreamed form, and the path of the URL that gave it.
LLM_RESPONSE = "handoff.llm.response"
LLM_PATH = "handoff.llm.path"
# A client's retries of one request are one span.
LLM_ATTEMPTS = "handoff.llm.attempts"
# The request lets the server leave out what does not fit.
LLM_SERVER_CUTS = "handoff.llm.server_may_cut"
LLM_LOAD_MS = "handoff.llm.load_ms"
# "replay" or "reuse": no model was called, and LLM_RECORDED_MS stands in for the span's duration.
LLM_SERVED = "handoff.llm.served"
LLM_RECORDED_MS = "handoff.llm.recorded_ms"
LLM_WINDOW = "handoff.llm.context_window"
LLM_OVERFLOW = "handoff.llm.overflow"
# The program stopped reading a stream before its end.
LLM_ABANDONED = "handoff.llm.abandoned"
# The model saw more than the messages show, such as history that only the server holds.
LLM_PARTIAL = "handoff.llm.partial"
# For each new message with the program's own wording: its length, then where each stretch of that starts and ends.
LLM_WORDING = "handoff.llm.wording"
# The prompt is put together from a transcript, which holds no request.
LLM_REBUILT = "handoff.llm.rebuilt"
# A transcript implies this call and gives no usage for it, or copies it from another. Totals leave it out.
LLM_UNCOUNTED = "handoff.llm.uncounted"

SCORE_EVENT = "gen_ai.evaluation.result"
SCORE_NAME = "gen_ai.evaluation.name"
SCORE_VALUE = "gen_ai.evaluation.score.value"
SCORE_EXPLANATION = "gen_ai.evaluation.explanation"
SCORE_ANSWER = "handoff.score.answer"
SCORE_FLAGS = "handoff.score.flags"

# A step or tool used shared state that is not a graph's. Both events have KEY, and FILE and LINE where known.
# A write has the payload PRODUCED. A read has the payload SEEN, unless the key was not there.
WRITE_EVENT = "handoff.state.write"
READ_EVENT = "handoff.state.read"

# The outcome of a watched operation reached this span. The event has FILE, LINE and FUNCTION, and where they apply
# KEY and the payloads PRODUCED and SEEN. `Observation` says what each holds.
WATCH_EVENT = "handoff.watch"
WATCH_OPERATION = "handoff.watch.operation"
WATCH_CALLERS = "handoff.watch.callers"
WATCH_CODE = "handoff.watch.code"
WATCH_EXPRESSION = "handoff.watch.expression"
WATCH_LIMIT = "handoff.watch.limit"
WATCH_LENGTH = "handoff.watch.length"
WATCH_UNIT = "handoff.watch.unit"
WATCH_RANKED = "handoff.watch.ranked"
WATCH_LOOPED = "handoff.watch.looped"
WATCH_ACCEPTED = "handoff.watch.accepted"

ACCEPT_EVENT = "handoff.accept"
ACCEPT_KIND = "handoff.accept.kind"
ACCEPT_REASON = "handoff.accept.reason"


def type_key(payload_key: str) -> str:
    """The attribute that is "json" when a payload is structured. Text is stored bare, so it reads well anywhere."""
    return f"{payload_key}_type"
