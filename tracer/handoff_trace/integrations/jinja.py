"""A field that a Jinja template prints and its record lacks, as with `{{ doc.text }}` beside `doc.content`.

Jinja prints nothing there. That is noted as watched code's `doc.get("text", "")` would be.
"""

import functools
import linecache
import re
import sys
import time
from types import FrameType, ModuleType
from typing import Any

from handoff_trace.integrations.hooking import Method, patch
from handoff_trace.record.callers import user_source
from handoff_trace.record.guard import guarded
from handoff_trace.record.snapshot import snapshot
from handoff_trace.record.watch import buffer, loading, wording
from handoff_trace.record.watch.buffer import Cut, Site
from handoff_trace.spans import keys

_TEMPLATE = "__jinja_template__"


def install(runtime: ModuleType) -> None:
    printed = runtime.Undefined.__str__

    @functools.wraps(printed)
    def printing(missing: Any) -> Any:
        if loading.is_installed and missing._undefined_obj is not runtime.missing:
            _note(missing._undefined_obj, missing._undefined_name, sys._getframe(1))
        return printed(missing)

    runtime.Undefined.__str__ = printing


def install_wording(environment: ModuleType) -> None:
    """A template's sentences are the program's wording, wherever it was loaded from."""

    def noting(preprocess: Method) -> Method:
        def preprocessing(*args: Any, **kwargs: Any) -> Any:
            if type(source := preprocess(*args, **kwargs)) is str and loading.is_installed:
                wording.note_template(source)
            return source

        return preprocessing

    patch(environment.Environment, "preprocess", noting)


@guarded
def _note(record: object, field: object, frame: FrameType) -> None:
    # An environment's `finalize` may stand between.
    frame = frame if _TEMPLATE in frame.f_globals else frame.f_back or frame
    template = frame.f_globals.get(_TEMPLATE)
    # A template that escapes what it prints makes a web page.
    if template is None or template.environment.autoescape or type(field) is not str:
        return
    site = _site(*_line_of(template, frame, field), field)
    if not site.is_busy and type(fields := snapshot(record)) is dict and "role" not in fields:
        site.add(Cut(time.time_ns(), fields, "", operation="missing_key", key=field))


def _line_of(template: Any, frame: FrameType, field: str) -> tuple[str, int]:
    """In the template's file, else where the program's source prints that field, else the line that led here."""
    if template.filename and not template.filename.startswith("<"):
        return template.filename, template.get_corresponding_lineno(frame.f_lineno)
    source = user_source()
    return _printed_at(field, len(buffer.sources)) or (source.get(keys.FILE, ""), source.get(keys.LINE, 0))


@functools.lru_cache(maxsize=buffer.RING)
def _printed_at(field: str, files: int) -> tuple[str, int] | None:
    """`files` is how many are watched so far, so that the answer is worked out again after an import."""
    printing = re.compile(rf"\{{\{{[^{{}}\n]*\.{re.escape(field)}\b")
    found = ((file, text, printing.search(text)) for file, text in list(buffer.sources.items()))
    return next(((file, text.count("\n", 0, at.start()) + 1) for file, text, at in found if at), None)


@functools.lru_cache(maxsize=buffer.RING)
def _site(file: str, line: int, field: str) -> Site:
    code = linecache.getline(file, line).strip()
    accepted = buffer.ACCEPTED.search(code)
    site = Site(file, line, buffer.TEMPLATE, code, f"{{{{ ….{field} }}}}", accepted[1] if accepted else None)
    site.strings = (field,)
    return site
