"""The texts, lists and media inside a payload or a prompt."""

from collections.abc import Iterable, Iterator

from handoff_trace.model.payloads import Path, is_conversation, is_message
from handoff_trace.model.trace import Message
from handoff_trace.spans.payload import Payload, is_unknown

_MEDIA_TYPES = ("image", "audio", "video", "blob")
_MEDIA_FIELDS = frozenset({"image_url", "inline_data", "inlineData", "file_data", "input_audio"})
_DATA_FIELDS = frozenset({"data", "base64", "url", "source", "content", "uri"})
# A list of more numbers than this is a vector, not a list of results.
_VECTOR = 64


def contents(value: Payload, skip: set[int] | None = None) -> Iterator[tuple[Path, str | list[Payload]]]:
    """Each text and each list, outermost first. Of a chat message only the content counts, and media has none.

    A list's items whose id is in `skip` are passed over and the others are added to it, so that a conversation which
    comes again in every step is walked once.
    """
    pending: list[tuple[Path, Payload]] = [((), value)]
    while pending:
        path, value = pending.pop()
        if isinstance(value, str):
            yield path, value
        elif isinstance(value, list) and not (len(value) > _VECTOR and isinstance(value[0], int | float)):
            conversation = is_conversation(value)
            if not conversation and not is_message(value):
                yield path, value
            items: Iterable[tuple[int, Payload]] = enumerate(value)
            if skip is not None and conversation:
                items = [(place, item) for place, item in items if id(item) not in skip]
                skip.update(id(item) for _, item in items)
            pending += reversed([((*path, place), item) for place, item in items])
        elif isinstance(value, dict) and not is_unknown(value) and not is_media(value):
            names = ["content"] if "content" in value and is_message(value) else reversed(value)
            pending += [((*path, name), value[name]) for name in names]


def texts_of(value: Payload, skip: set[int] | None = None, *, numbers: bool = False) -> list[str]:
    """With `numbers`, the whole numbers that are items of a list count as texts."""
    found = []
    for _, part in contents(value, skip):
        if isinstance(part, str):
            found.append(part)
        elif numbers:
            found += [str(item) for item in part if type(item) is int]
    return found


def unseen(messages: Iterable[Message], seen: set[int]) -> list[Message]:
    """Those whose id is not in `seen`, to which they are added. A repeated message is one object in every prompt."""
    fresh = [message for message in messages if id(message) not in seen]
    seen.update(map(id, fresh))
    return fresh


def prompt_texts(messages: Iterable[Message], seen: set[int] | None = None) -> Iterator[str]:
    for message in messages if seen is None else unseen(messages, seen):
        if message.text:
            yield message.text
        for call in message.tool_calls:
            yield from texts_of(call.arguments)


def is_media(value: Payload) -> bool:
    """Whether it is a part of a message that holds an image, a sound or a file."""
    if not isinstance(value, dict):
        return False
    kind = value.get("type") or value.get("kind") or value.get("block_type")
    if not isinstance(kind, str):
        return "data" in value and not value.keys().isdisjoint(("media_type", "mime_type", "mimeType"))
    typed = any(word in kind for word in (*_MEDIA_TYPES, "binary")) and not _DATA_FIELDS.isdisjoint(value)
    return typed or not _MEDIA_FIELDS.isdisjoint(value)


def media_in(value: Payload) -> list[Payload]:
    """The media among a result's or a message's own parts. One deeper down is data that describes an image."""
    if isinstance(value, dict) and not is_media(value):
        value = value.get("content")
    return [part for part in (value if isinstance(value, list) else [value]) if is_media(part)]
