"""Naming the channel at fault, and its remedy."""

from collections.abc import Iterable

from handoff_trace.spans.state import Channel

_RULES = {"last": "last-write-wins ", "last_set": "last-write-wins ", "first": "first-write-wins "}


def boundary_of(channel: Channel) -> str:
    return f"{channel.schema}.{channel.name}" + (f" ({channel.reducer})" if channel.reducer else "")


def reducer_of(channel: Channel) -> str:
    name = "" if channel.reducer == "<lambda>" else f" `{channel.reducer}`"
    return f"the {_RULES.get(channel.rule or '', '')}reducer{name} of `{channel.schema}.{channel.name}`"


def gather_fix(channel: Channel) -> str:
    return (
        f"Declare `{channel.schema}.{channel.name}` as `Annotated[list, operator.add]` and let one node reconcile "
        "the writes, or give each writer a key of its own."
    )


def ignored_reducer_fix(channel: Channel) -> str:
    return (
        f"`{channel.ignored_reducer}` on `{channel.schema}.{channel.name}` is ignored. Make it the last item of "
        "`Annotated[...]`, and `Annotated` the outermost type."
    )


def listed(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    if len(unique) > 5:
        unique[4:] = [f"{len(unique) - 4} more"]
    return " and ".join(filter(None, [", ".join(unique[:-1]), *unique[-1:]]))


def sentence(text: str) -> str:
    """Node names keep their case, so only a leading article is capitalised."""
    return "T" + text[1:] if text.startswith("the ") else text
