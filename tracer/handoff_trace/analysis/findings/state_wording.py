"""What the findings on shared state have in common: their form, and the names of writers, keys and reducers."""

from collections.abc import Iterable
from pathlib import PurePath
from typing import Any, NamedTuple

from handoff_trace.analysis.findings.evidence import Evidence, finding, lost_text
from handoff_trace.analysis.lineage.state.fates import WriteFate
from handoff_trace.analysis.lineage.state.records import Visit
from handoff_trace.analysis.lineage.state.values import identity, is_blank
from handoff_trace.model.findings import Finding, Kind, Remnant
from handoff_trace.model.payloads import is_conversation, size
from handoff_trace.spans.payload import UNRECORDED, Payload
from handoff_trace.spans.state import Channel


class StateFinding(NamedTuple):
    finding: Finding
    consumer: Visit | None
    boundary: str | None = None
    remnants: tuple[Remnant, ...] = ()


def state_finding(
    fate: WriteFate,
    evidence: Evidence,
    kind: Kind,
    consumer: Visit | None,
    *,
    message: str,
    effect: str = "",
    **fields: Any,
) -> StateFinding:
    """`effect` is what it meant for the consumer, whose name goes in front. `fields` override those of the write."""
    write, boundary = fate.write, fields.pop("boundary", None) or boundary_of(fate.channel)
    message = sentence(message) + (f" {name_of(consumer)} {effect}" if consumer and effect else "")
    fields = {"key": fate.key, "produced_chars": size(write.value), "seen_chars": 0} | fields
    fields["source"] = fields.get("source") or (consumer and consumer.source) or write.by.source
    names = {"producer": write.by.name, "consumer": consumer and consumer.name}
    return StateFinding(finding(evidence, kind, message=message, **names, **fields), consumer, boundary)


def lost_of(value: Payload, kept: Payload = UNRECORDED) -> str:
    """The text of the value, without the items or entries that are in `kept`."""
    if isinstance(value, list):
        there = set(map(identity, kept)) if isinstance(kept, list) else set()
        value = [item for item in value if identity(item) not in there]
        return lost_text(map(_content, value) if is_conversation(value) else value)
    if isinstance(value, dict) and isinstance(kept, dict):
        value = {name: item for name, item in value.items() if kept.get(name, UNRECORDED) != item}
    return lost_text([value])


def _content(message: Payload) -> Payload:
    content = message[-1] if isinstance(message, list) else isinstance(message, dict) and message.get("content")
    return content if content and not is_blank(content) else message


def name_of(visit: Visit) -> str:
    return visit.name or ("the caller" if visit.edits else "the run's input")


def owned(visit: Visit, key: str) -> str:
    """Such as "legal's `verdict`"."""
    what = f"`{key}`" if key else "output"
    if visit.name:
        return f"{visit.name}'{'' if visit.name.endswith('s') else 's'} {what}"
    return f"the {'caller' if visit.edits else 'checkpoint' if visit.earlier else 'input'}'s {what}"


def declared(name: str, source: str | None) -> str:
    """A schema or one of its keys, with the place to edit: "`State.votes` (app.py:17)"."""
    return f"`{name}` ({PurePath(source).name})" if source else f"`{name}`"


def key_of(channel: Channel) -> str:
    return f"{channel.schema}.{channel.name}" if channel.schema else channel.name


def boundary_of(channel: Channel | None) -> str | None:
    if channel is None or not channel.schema:
        return None
    return key_of(channel) + (f" ({channel.reducer})" if channel.reducer else "")


def reducer_of(channel: Channel) -> str:
    name = "" if channel.reducer in (None, "<lambda>") else f" `{channel.reducer}`"
    return f"the reducer{name} of `{key_of(channel)}`"


def gather_fix(channel: Channel) -> str:
    return (
        f"Declare {declared(key_of(channel), channel.source)} as `Annotated[list, operator.add]`, write a list of one, "
        "and let one node reconcile the writes; or give each writer a key of its own."
    )


def listed(visits: Iterable[Visit]) -> str:
    unique = list(dict.fromkeys(map(name_of, visits)))
    if len(unique) > 5:
        unique[4:] = [f"{len(unique) - 4} more"]
    return " and ".join(filter(None, [", ".join(unique[:-1]), *unique[-1:]]))


def sentence(text: str) -> str:
    """Names keep their case, so only a leading article is capitalised."""
    return "T" + text[1:] if text.startswith("the ") else text
