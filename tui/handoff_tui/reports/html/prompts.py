"""A trace's prompts, with each stretch in the colour of its source and each gap marked."""

from collections.abc import Iterator, Mapping, Sequence

from handoff_trace.model.findings import Analysis
from handoff_trace.model.payloads import as_text
from handoff_trace.model.trace import Message
from handoff_trace.phrases import counted
from handoff_trace.results.prompts import Passage, Prompt, prompt_of, source_of
from handoff_tui.reports.html.markup import Markup, folded, joined, tag
from handoff_tui.reports.origins import amount, colours_of, cut_note, doubts_about, gist, unit_of
from handoff_tui.wording import number

_MOST_CALLS, _MOST_ABSENT = 40, 8
Colours = Mapping[str, int]


def prompts_section(analysis: Analysis) -> Markup:
    """The first call with a loss is open. A message that an earlier prompt shows is not repeated."""
    trace, colours = analysis.trace, colours_of([analysis])
    if not trace.calls:
        return Markup()
    lossy = {h.call_id for h in analysis.handoffs if any(finding.is_loss for finding in h.findings)}
    chosen = {call.id for call in sorted(trace.calls, key=lambda call: call.id not in lossy)[:_MOST_CALLS]}
    prompts = [prompt_of(analysis, call) for call in trace.calls if call.id in chosen]
    opened = next((prompt for prompt in prompts if prompt.call.id in lossy), prompts[-1])
    largest, shown = max(prompt.sizes.total() for prompt in prompts), set[tuple[str, str, str | None]]()
    sources = dict.fromkeys(source for prompt in prompts for source in prompt.sizes)
    legend = tag("p", *(tag("mark", source, class_=_colour(source, colours)) for source in sources), class_="sources")
    parts = [tag("h3", f"The prompts{f' of {trace.task}' if trace.task else ''}, by origin"), legend]
    for prompt in prompts:
        head = _head(prompt, trace.name_of(prompt.call), colours, largest, is_lossy=prompt.call.id in lossy)
        body = _body(prompt, colours, set() if prompt is opened else shown)
        parts.append(tag("details", head, *body, class_="prompt", **({"open": ""} if prompt is opened else {})))
    if rest := len(trace.calls) - len(prompts):
        parts.append(tag("p", tag("code", "handoff-trace view"), f" shows the other {counted(rest, 'call')}."))
    return joined(parts)


def _colour(source: str, colours: Colours) -> str:
    return f"source{colours[source]}" if source in colours else "own"


def _head(prompt: Prompt, step: str, colours: Colours, largest: int, *, is_lossy: bool) -> Markup:
    parts = (
        tag("i", class_=_colour(source, colours), title=source, style=f"width:{100 * chars / largest:.1f}%")
        for source, chars in prompt.sizes.items()
        if chars
    )
    tokens = "" if prompt.call.input_tokens is None else f"{number(prompt.call.input_tokens)} tokens"
    name = tag("b", "✗ " * is_lossy, step, " (rebuilt)" * prompt.call.rebuilt, class_="loss" if is_lossy else "")
    return tag("summary", name, tag("span", *parts, class_="bar"), tag("span", tokens, class_="figure"))


def _body(prompt: Prompt, colours: Colours, shown: set[tuple[str, str, str | None]]) -> Iterator[Markup]:
    call = prompt.call
    sizes = (
        tag("mark", f"{source} {amount(call, chars, prompt.sizes)}", class_=_colour(source, colours))
        for source, chars in prompt.sizes.most_common()
    )
    yield tag("p", *sizes, unit_of(call), class_="sources")
    yield from (tag("p", doubt, class_="note") for doubt in doubts_about(call))
    text: list[str] = []
    repeated = 0
    for message, passages in zip(call.messages, prompt.passages, strict=True):
        identity = message.role, message.text, message.tool_calls[0].id if message.tool_calls else message.tool_call_id
        if identity in shown:
            repeated += 1
            continue
        shown.add(identity)
        text += [*_repeats(repeated), *_message(message, passages, prompt, colours)]
        repeated = 0
    yield tag("div", *text, *_repeats(repeated), class_="text")
    if prompt.absent:
        items = [tag("li", tag("b", source_of(value)), " ", gist(value, 120)) for value in prompt.absent[:_MOST_ABSENT]]
        more = [tag("li", f"and {len(prompt.absent) - len(items):,} more")] * (len(prompt.absent) > len(items))
        yield tag("div", "Existed by then, and not in it:", tag("ul", *items, *more), class_="quiet")


def _repeats(count: int) -> list[Markup]:
    return [tag("em", f"{counted(count, 'message')} as in a prompt above", class_="role")] if count else []


def _message(message: Message, passages: Sequence[Passage], prompt: Prompt, colours: Colours) -> Iterator[str]:
    yield tag("em", message.role, class_="role")
    last = None
    for passage in passages:
        if (value := passage.value) is None:
            yield folded(passage.text, "span")
            continue
        tone = "cut loss" if value.id in prompt.lossy else "cut note"
        before, after = (
            [tag("b", cut_note(n), class_=tone)] * bool(n) for n in (passage.cut_before, passage.cut_after)
        )
        colour = _colour(passage.source, colours)
        name = [tag("small", passage.source, class_=colour)] * (value is not last)
        yield from (*before, *name, folded(passage.text, "mark", class_=colour), *after)
        last = value
    calls = [f"→ calls {tool.name} {as_text(tool.arguments)}" for tool in message.tool_calls]
    yield "\n".join([""] * bool(passages) + calls)
