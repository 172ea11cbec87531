"""A baseline and its file, which holds names and shares and no payloads."""

import contextlib
import json
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from handoff_trace.errors import InputError, ServiceError
from handoff_trace.results.faults import FaultSite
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

    @property
    def site(self) -> FaultSite:
        return FaultSite(self.kind, self.cause, self.producer, self.step, self.consumer, self.key)


class KnownRun(BaseModel):
    losses: list[KnownLoss] = []
    # By task, its share of fields right.
    tasks: dict[str, _Share] = {}


class Baseline(BaseModel):
    format: Literal[1] = Field(alias="handoff_trace_baseline")
    # By name. Runs of one name count as one.
    runs: dict[str, KnownRun]


def baseline_of(summaries: Sequence[RunSummary]) -> Baseline:
    names = sorted({run.info.name for run in summaries})
    runs = {name: _known([run for run in summaries if run.info.name == name]) for name in names}
    return Baseline(handoff_trace_baseline=1, runs=runs)


def _known(runs: Sequence[RunSummary]) -> KnownRun:
    sums: dict[FaultSite, Counter[str]] = {}
    for totals in (fault.totals for run in runs for fault in run.faults if fault.first.is_loss):
        counts = {"traces": totals.traces, "produced": totals.produced_chars, "seen": totals.seen_chars}
        sums.setdefault(FaultSite.of(totals.example), Counter()).update(counts)
    grades: dict[str, list[float]] = {}
    for outcome in (outcome for run in runs for outcome in run.graded if outcome.task):
        grades.setdefault(outcome.label, []).append(outcome.fields_correct / len(outcome.scores))
    traces = sum(len(run.outcomes) for run in runs)
    losses = [
        KnownLoss(
            **site._asdict(),
            strikes=_rounded(sums[site]["traces"] / traces),
            keeps=_rounded(sums[site]["seen"] / sums[site]["produced"]) if sums[site]["produced"] else None,
        )
        for site in sorted(sums, key=str)
    ]
    return KnownRun(losses=losses, tasks={task: _rounded(fmean(grades[task])) for task in sorted(grades)})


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
