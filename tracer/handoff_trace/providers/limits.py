"""What a request says of its limits, and which servers cut a prompt without a word."""


def cuts_silently(provider: str | None) -> bool:
    """Whether that server leaves out what does not fit its window, and answers as if all were well."""
    return (provider or "").lower() == "ollama"


def window_asked(request: object) -> int | None:
    return _option(request, "num_ctx")


def reply_limit(request: object) -> int | None:
    names = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens", "num_predict")
    return _option(request, *names)


def _option(request: object, *names: str) -> int | None:
    """The first of these numbers that the request sets, at its top or among its options."""
    groups = [request, *request.values()] if isinstance(request, dict) else []
    values = (group.get(name) for name in names for group in groups if isinstance(group, dict))
    return next((value for value in values if type(value) is int and value > 0), None)
