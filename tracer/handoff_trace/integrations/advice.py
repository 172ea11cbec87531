"""What to change in a framework's own terms, for a finding at one of its steps."""

from handoff_trace.integrations import REGISTRY
from handoff_trace.model.findings import Finding
from handoff_trace.model.trace import Trace
from handoff_trace.spans import keys


def advice_for(finding: Finding, trace: Trace) -> str:
    """Sentences to follow the finding's own fix; empty where no setting of a framework is known to explain it."""
    sentences: dict[str, None] = {}
    for step in trace.steps:
        attributes = step.span.attributes
        integration = REGISTRY.get(attributes.get(keys.STEP_FRAMEWORK, ""))
        if integration and step.name in (finding.step, finding.consumer):
            settings = dict(setting.split("=", 1) for setting in attributes.get(keys.STEP_SETTINGS, ()))
            for advice in integration.advice:
                if finding.kind in advice.kinds and advice.setting in (None, *settings):
                    sentences[advice.text.replace("{}", settings.get(advice.setting, "{}"))] = None
    return " ".join(sentences)
