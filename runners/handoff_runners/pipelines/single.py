"""The baseline: one call, and no handoff at which to lose anything."""

from collections.abc import Sequence

import handoff_trace as ht
from handoff_runners.pipelines.extraction import extract


@ht.step
def single(report: str, fields: Sequence[str]) -> str:
    return extract({"Report": report}, fields)
