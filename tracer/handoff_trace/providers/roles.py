"""The one table of message roles."""

# What APIs and frameworks call a role, in lower case, and our name for it.
_ROLES = {
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
    "developer": "system",
    "function": "tool",
}


def role_of(name: str) -> str:
    """Our name for a role: system, user, assistant or tool. An unknown word stays as it is.

    "human", "HumanMessage" and "HumanMessageChunk" all give "user".
    """
    word = name.lower().removesuffix("chunk").removesuffix("message")
    return _ROLES.get(word) or (word if word in ("system", "user", "assistant", "tool") else name)
