"""Losses at their lines as SARIF 2.1.0, for code scanning and editors."""

import hashlib
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from handoff_trace.model.findings import Finding
from handoff_trace.results.baseline.falls import Fall
from handoff_trace.results.baseline.judging import BaselineVerdict
from handoff_trace.results.faults import FaultSite, RunFault
from handoff_trace.results.run_summary import RunSummary
from handoff_tui.reports.comparison import fall_sentence
from handoff_tui.reports.findings import Listed
from handoff_tui.wording import visible

_BASELINE_STATES = {"new": "new", "reached": "new", "worse": "updated", "known": "unchanged"}


def sarif_log(listed: Listed, judged: BaselineVerdict | None) -> dict[str, Any]:
    """A result for each loss and each fall in the flow. Paths are relative to the working folder's repository."""
    here = Path.cwd()
    root = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    standings = (
        {(run.name, each.loss.site): each.standing for run in judged.runs for each in run.losses} if judged else {}
    )
    losses = [(run, fault) for run, fault in listed if fault.first.is_loss]
    falls = [(run.name, fall) for run in judged.runs for fall in run.falls] if judged else []
    results = [_loss(run, fault, root, standings) for run, fault in losses] + [_fall(*each, root) for each in falls]
    kinds = sorted({result["ruleId"] for result in results})
    rules = [{"id": kind, "shortDescription": {"text": f"A handoff loss: {kind.replace('_', ' ')}"}} for kind in kinds]
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [
            {
                "tool": {"driver": {"name": "handoff-trace", "version": version("handoff-trace"), "rules": rules}},
                "originalUriBaseIds": {"SRCROOT": {"uri": f"{root.as_uri().removesuffix('/')}/"}},
                "results": results,
            }
        ],
    }


def _loss(run: RunSummary, fault: RunFault, root: Path, standings: Mapping[Any, str]) -> dict[str, Any]:
    first, site = fault.first, FaultSite.of(fault.first)
    text = f"{fault.sentence(len(run.outcomes))}. {first.message}{f' Fix: {first.fix}' if first.fix else ''}"
    state = _BASELINE_STATES.get(standings.get((run.info.name, site), ""))
    return _result(first.kind, text, _location(first, root), (run.info.name, *site), state)


def _fall(run: str, fall: Fall, root: Path) -> dict[str, Any]:
    identity = run, fall.producer, fall.kind, fall.key, fall.consumer, fall.field
    return _result("flow_fell", f"{fall_sentence(fall)}.", _location(fall, root), identity, "new")


def _result(rule: str, text: str, location: dict[str, Any], identity: object, state: str | None) -> dict[str, Any]:
    return {
        "ruleId": rule,
        "level": "error",
        # In a SARIF message, braces are placeholders and "[text](target)" is a link.
        "message": {"text": visible(text).replace("{", "{{").replace("}", "}}").replace("](", "] (")},
        "locations": [{"physicalLocation": location}],
        "partialFingerprints": {"handoffFault/v1": hashlib.sha256(ascii(identity).encode()).hexdigest()},
        **({"baselineState": state} if state else {}),
    }


def _location(finding: Finding | Fall, root: Path) -> dict[str, Any]:
    """Code scanning refuses a result without a place, so a loss whose line is unknown lies at the repository's root."""
    file, _, line = (finding.source or "").rpartition(":")
    if not file or not line.isdecimal() or not int(line):
        return {"artifactLocation": {"uri": ".", "uriBaseId": "SRCROOT"}}
    path = Path(file).absolute()
    artifact = {"uri": path.as_uri()}
    if path.is_relative_to(root):
        artifact = {"uri": quote(path.relative_to(root).as_posix(), errors="replace"), "uriBaseId": "SRCROOT"}
    snippet = {"snippet": {"text": finding.code}} if finding.code else {}
    return {"artifactLocation": artifact, "region": {"startLine": int(line), **snippet}}
