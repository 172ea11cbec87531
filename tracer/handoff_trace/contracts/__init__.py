"""Contracts and filters for handoffs. They act the same whether or not anything is recording.

The names in `__all__` are public. Importing this module loads no validator and no part of OpenTelemetry.
"""

from handoff_trace.contracts.contract import Checked, Contract, ContractViolation
from handoff_trace.contracts.enforcing import enforce, produces
from handoff_trace.contracts.expecting import expect
from handoff_trace.contracts.filters import Filter
from handoff_trace.contracts.markdown import MarkdownContract
from handoff_trace.contracts.models import ModelContract
from handoff_trace.contracts.schemas import SchemaContract
from handoff_trace.contracts.watching import watch
from handoff_trace.spans.contract import Problem

__all__ = [
    "Checked",
    "Contract",
    "ContractViolation",
    "Filter",
    "MarkdownContract",
    "ModelContract",
    "Problem",
    "SchemaContract",
    "enforce",
    "expect",
    "produces",
    "watch",
]
