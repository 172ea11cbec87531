"""`omitted`: a model put a text in its own words, and facts of it reached the consumer in no form.

`summarise` is given "Chargeback open, so do not refund." and writes "The buyer is unhappy.", which is all that `writer`
gets. That is a note, since every summary leaves things out. With `keep = ["do not refund"]` it is a loss.
"""

import re
from collections.abc import Iterator, Sequence

from handoff_trace.analysis.facts import ranked
from handoff_trace.analysis.findings.evidence import Evidence, finding, lost_text
from handoff_trace.analysis.lineage.flow import Flow
from handoff_trace.analysis.lineage.rewording import Rewording, rewordings
from handoff_trace.analysis.lineage.rewording.stand_ins import step_name
from handoff_trace.model.findings import Fact, Finding, Handoff, Write
from handoff_trace.model.trace import Call, Trace

_QUOTED = 80


def omissions(flow: Flow, handoffs: Sequence[Handoff], keep: Sequence[str] = ()) -> list[Handoff]:
    """A handoff for each rewording. `keep` holds the patterns of the facts that must be kept."""
    patterns = [re.compile(pattern, re.IGNORECASE) for pattern in keep]
    losses = [finding for handoff in handoffs for finding in handoff.findings if finding.is_loss]
    found = (_handoff(flow.trace, each, patterns, losses) for each in rewordings(flow, retold_or_not=bool(keep)))
    return [handoff for handoff in found if handoff.facts]


def _handoff(trace: Trace, rewording: Rewording, patterns: list[re.Pattern[str]], losses: list[Finding]) -> Handoff:
    call, consumer = rewording.call, rewording.consumer
    name, step = step_name(trace, consumer), trace.step_of(consumer) if isinstance(consumer, Call) else consumer
    required = dict(_required(rewording, patterns))
    facts = [Fact(fact.text, fact.kept and fact.text not in required) for fact in rewording.facts]
    facts = facts or [Fact(text, kept=False) for text in required]
    # What a loss took on the way to this consumer is reported there.
    reported = "\n".join(loss.lost or "" for loss in losses if loss.consumer == name)
    rest = [f.text for f in facts if not (f.kept or f.text in reported or any(f.text in each for each in required))]
    findings = [_required_finding(trace, rewording, required)] if required else []
    if rest:
        findings.append(_note(trace, rewording, ranked(rest, (v for each in trace.expected.values() for v in each))))
    return Handoff(
        id=f"{call.id}:{'delegated' if rewording.is_delegation else 'reworded'}:{consumer.id}",
        writes=(Write(step_name(trace, call), "\n".join(rewording.source), (trace.step_of(call) or call).id),),
        consumer=name,
        consumer_id=(step or consumer).id,
        call_id=consumer.id if isinstance(consumer, Call) else None,
        seen=rewording.text,
        source=call.source or (trace.step_of(call) or call).source,
        inferred=True,
        findings=tuple(findings),
        facts=tuple(facts),
    )


def _required(rewording: Rewording, patterns: list[re.Pattern[str]]) -> Iterator[tuple[str, str]]:
    """Each fact with a match that the consumer has in no spelling, and that match."""
    for fact in rewording.source:
        for match in (match[0] for pattern in patterns for match in pattern.finditer(fact) if match[0].strip()):
            if not rewording.consumer_has.mentions(match):
                yield fact, match


def _required_finding(trace: Trace, rewording: Rewording, required: dict[str, str]) -> Finding:
    step, consumer = step_name(trace, rewording.call), step_name(trace, rewording.consumer)
    quoted = ", ".join(map(_quoted, dict.fromkeys(required.values())))
    return _finding(
        "required_fact_missing",
        trace,
        rewording,
        list(required),
        cause="required",
        headline=f"a fact that must be kept was left out by {step}",
        message=f"{step} was given {quoted}, which must be kept, and {consumer} got it in no form.",
    )


def _note(trace: Trace, rewording: Rewording, lost: list[str]) -> Finding:
    step, consumer = step_name(trace, rewording.call), step_name(trace, rewording.consumer)
    facts = f"{len(lost):,} fact{'s' * (len(lost) > 1)}"
    deed = "delegated the request" if rewording.is_delegation else "put what it was given"
    return _finding(
        "facts_left_out",
        trace,
        rewording,
        lost,
        amount=len(lost),
        headline=f"{facts} left out by {step}",
        message=f"{step} {deed} in its own words, and {consumer} went without {facts}"
        f"{', such as' if len(lost) > 1 else ':'} {_quoted(lost[0])}",
    )


def _finding(evidence: Evidence, trace: Trace, rewording: Rewording, lost: list[str], **wording: object) -> Finding:
    step, consumer = step_name(trace, rewording.call), step_name(trace, rewording.consumer)
    beside = "the request itself beside the delegation" if rewording.is_delegation else "these facts beside the summary"
    return finding(
        evidence,
        "omitted",
        key=None,
        producer=rewording.producer,
        consumer=consumer,
        step=step,
        aliases=(("producer", step),),
        lost=lost_text(lost),
        produced_chars=len("\n".join(rewording.source)),
        seen_chars=len(rewording.text),
        fix=f"Give {consumer} {beside}, or name in the prompt of {step} what it must keep.",
        **wording,
    )


def _quoted(text: str) -> str:
    return f'"{text}"' if len(text) <= _QUOTED else f'"{text[:_QUOTED].rstrip()}…"'
