"""A baseline and its file, which holds names, figures and checksums, and no payloads."""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Annotated, Literal

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from handoff_trace.errors import InputError, ServiceError
from handoff_trace.results.faults import FaultSite, RunFault
from handoff_trace.results.routes import Flow, checksum
from handoff_trace.results.run_summary import RunSummary

_Share = Annotated[float, Field(ge=0, le=1)]


class KnownLoss(BaseModel):
    kind: str
    cause: str = ""
    producer: str | None = None
    step: str | None = None
    consumer: str | None = None
    key: str | None = None
    # The share of the traces that it strikes, and on those, of the characters that arrive.
    strikes: _Share
    keeps: _Share | None = None
    # The number in the code that does it, where that was observed; and the mean of the characters that arrive.
    limit: int | None = None
    arrives: NonNegativeInt | None = None

    @property
    def site(self) -> FaultSite:
        return FaultSite(self.kind, self.cause, self.producer, self.step, self.consumer, self.key)


class KnownRoute(BaseModel):
    """See `Route`. A loss that the user accepted counts in `share` as if it had arrived."""

    offered: NonNegativeInt
    reached: NonNegativeInt = 0
    share: _Share = 0
    chars: NonNegativeInt = 0
    prompted: NonNegativeInt = 0
    lossy: bool = False
    carried: bool = False
    # Checksums of the names of the fields that always arrived; and those that never did, with their counts.
    fields: list[int] = []
    lacks: dict[str, int] = Field(default={}, exclude=True)

    @property
    def arrived(self) -> float:
        return self.share * self.offered


class KnownSupply(BaseModel):
    producer: str | None = None
    kind: str
    key: str | None = None
    values: NonNegativeInt
    chars: NonNegativeInt
    unaccounted: NonNegativeInt = 0
    sentences: tuple[int, ...] = ()
    asked: NonNegativeInt = 0
    # By consumer. The file leaves out those that got nothing and lost nothing.
    to: dict[str, KnownRoute] = {}

    @property
    def name(self) -> tuple[str | None, str, str | None]:
        return self.producer, self.kind, self.key


class KnownStep(BaseModel):
    """See `Consumer`."""

    calls: NonNegativeInt = 0
    chars: NonNegativeInt = 0
    most_tokens: NonNegativeInt = 0
    own_chars: NonNegativeInt = 0
    wording_chars: NonNegativeInt = 0
    own_pieces: tuple[int, ...] = ()
    # Those in its code, reached or not.
    limits: list[int] = []
    operations: list[int] = []
    places: dict[int, tuple[str, str]] = Field(default={}, exclude=True)

    @property
    def data_chars(self) -> int:
        """What neither a model nor the program's author wrote, such as documents and results."""
        return max(self.own_chars - self.wording_chars, 0)


class KnownRun(BaseModel):
    ended: str = "ok"
    # None in a file that was saved without the flow, and so without anything below `tasks`.
    traces: NonNegativeInt | None = None
    failed_traces: NonNegativeInt = 0
    losses: list[KnownLoss] = []
    # By task, its share of fields right.
    tasks: dict[str, _Share] = {}
    # What watched code cut without a loss, such as a window over a history or the best few of a list.
    cuts: list[KnownLoss] = []
    accepted: list[FaultSite] = Field(default=[], exclude=True)
    steps: dict[str, KnownStep] = {}
    flow: list[KnownSupply] = []
    # See `Flow`.
    replies: dict[int, int] = {}

    @property
    def has_flow(self) -> bool:
        return self.traces is not None

    @cached_property
    def supplies(self) -> dict[tuple[str | None, str, str | None], KnownSupply]:
        return {supply.name: supply for supply in self.flow}

    def step(self, name: str | None) -> KnownStep:
        return self.steps.get(name or "") or KnownStep()

    def has(self, name: str | None) -> bool:
        """Whether a step or tool of that name ran. The input and the answer, which are None, are always there."""
        return name is None or name in self.steps or any(supply.producer == name for supply in self.flow)


class Baseline(BaseModel):
    format: Literal[1] = Field(alias="handoff_trace_baseline")
    # By name. Runs of one name count as one.
    runs: dict[str, KnownRun]


def baseline_of(summaries: Sequence[RunSummary]) -> Baseline:
    names = sorted({run.info.name for run in summaries})
    runs = {name: known_run([run for run in summaries if run.info.name == name]) for name in names}
    return Baseline(handoff_trace_baseline=1, runs=runs)


def known_run(runs: Sequence[RunSummary]) -> KnownRun:
    grades: dict[str, list[float]] = {}
    for outcome in (outcome for run in runs for outcome in run.graded if outcome.task):
        grades.setdefault(outcome.label, []).append(outcome.fields_correct / len(outcome.scores))
    flow, traces = Flow(), sum(len(run.outcomes) for run in runs)
    for run in runs:
        flow += run.flow
    faults = [fault for run in runs for fault in run.faults]
    notes = [fault for fault in faults if not fault.first.is_loss and fault.first.accepted is None]
    return KnownRun(
        ended=next((run.info.status for run in runs if run.info.status != "ok"), "ok"),
        traces=traces,
        failed_traces=sum(run.failed for run in runs),
        losses=list(_losses((fault for fault in faults if fault.first.is_loss), traces)),
        tasks={task: _rounded(fmean(grades[task])) for task in sorted(grades)},
        cuts=list(_losses((fault for fault in notes if fault.first.basis == "observed"), traces)),
        accepted=[FaultSite.of(fault.first) for fault in faults if fault.first.accepted is not None],
        steps=_steps(runs, flow),
        flow=_supplies(flow),
        replies=dict(sorted(flow.replies.items())),
    )


def _losses(faults: Iterable[RunFault], traces: int) -> Iterator[KnownLoss]:
    by_site: dict[FaultSite, list[RunFault]] = {}
    for fault in faults:
        by_site.setdefault(FaultSite.of(fault.first), []).append(fault)
    for site in sorted(by_site, key=str):
        totals = [fault.totals for fault in by_site[site]]
        produced, seen = sum(each.produced_chars for each in totals), sum(each.seen_chars for each in totals)
        findings = (finding for fault in by_site[site] for finding in fault.findings)
        limits = [f.amount for f in findings if f.amount and (f.basis == "observed" or f.kind == "output_cut")]
        yield KnownLoss(
            **site._asdict(),
            strikes=_rounded(sum(each.traces for each in totals) / traces),
            keeps=_rounded(seen / produced) if produced else None,
            limit=max(limits, default=None),
            arrives=round(seen / sum(each.findings for each in totals)) if produced else None,
        )


def _steps(runs: Sequence[RunSummary], flow: Flow) -> dict[str, KnownStep]:
    steps = {name: KnownStep() for run in runs for name in run.by_step}
    for name, each in flow.consumers.items():
        steps[name] = KnownStep(
            calls=each.calls,
            chars=each.chars,
            most_tokens=each.most_tokens,
            own_chars=each.own_chars,
            wording_chars=each.wording_chars,
            own_pieces=each.own_pieces,
            operations=sorted(each.operations),
            places={number: place for number, place in each.operations.items() if place},
        )
    for limit in (each.limit for run in runs for each in run.by_limit.values()):
        step = steps.setdefault(limit.step or "", KnownStep())
        step.limits = sorted({*step.limits, limit.limit})
    return {name: steps[name] for name in sorted(steps) if name or steps[name].limits}


def _supplies(flow: Flow) -> list[KnownSupply]:
    supplies = {
        name: KnownSupply.model_validate(flow.supplies[name], from_attributes=True) for name in sorted(flow.supplies)
    }
    for consumer in sorted(flow.consumers):
        for name, offered in flow.consumers[consumer].offered.items():
            route = flow.route(name, consumer)
            supplies[name].to[consumer] = KnownRoute(
                offered=offered,
                reached=route.reached,
                share=_rounded(min((route.arrived + route.accepted) / offered, 1)),
                chars=route.chars,
                prompted=route.prompted,
                lossy=route.lossy > 0,
                carried=route.carried,
                fields=sorted(checksum(field) for field, (made, arrived) in route.fields.items() if arrived == made),
                lacks={field: made for field, (made, arrived) in route.fields.items() if not arrived},
            )
    return list(supplies.values())


def _rounded(share: float) -> float:
    return float(f"{share:.4g}")


def read_baseline(path: Path) -> Baseline:
    again = "Write it with `handoff-trace check --save-baseline FILE`."
    try:
        return Baseline.model_validate(json.loads(path.read_bytes()))
    except OSError as error:
        raise InputError(f"The baseline {path} cannot be read: {error.strerror}. {again}") from None
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc'])) or 'the file'}: {first['msg']}"
    except (ValueError, RecursionError) as error:
        problem = f"it is not valid JSON: {error}"
    raise InputError(f"{path} is not a baseline that this version reads ({problem}). {again}")


def write_baseline(baseline: Baseline, path: Path) -> None:
    """The same results give the same bytes. It replaces only another baseline, and only once it is whole."""
    baseline = baseline.model_copy(deep=True)
    for supply in (supply for run in baseline.runs.values() for supply in run.flow):
        supply.to = {consumer: route for consumer, route in supply.to.items() if route.reached or route.lossy}
    text = json.dumps(baseline.model_dump(by_alias=True, exclude_defaults=True), indent=2, ensure_ascii=False)
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        held = target.read_bytes().replace(b"\0", b"") if target.is_file() else b""
        if (target.exists() and not target.is_file()) or (held.strip() and b"handoff_trace_baseline" not in held):
            raise InputError(f"{path} is not a baseline, so it is left as it is. Give another name, or delete it.")
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(f"{text}\n", encoding="utf-8", errors="replace")
        draft.replace(target)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise ServiceError(f"The baseline {path} could not be written: {error.strerror}.") from None
