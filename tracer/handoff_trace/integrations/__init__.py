"""Tracing other people's libraries. Each is declared as an `Integration`, and is inert while nothing is recording."""

import functools
import importlib
import re
from types import ModuleType

from handoff_trace.integrations import clients, frameworks, langchain_packages
from handoff_trace.integrations.integration import Integration
from handoff_trace.record.guard import guarded, warn_once
from handoff_trace.record.imports import when_imported

REGISTRY = {each.package: each for table in (clients, langchain_packages, frameworks) for each in table.INTEGRATIONS}
_awaited: set[str] = set()


def install(*, opentelemetry: bool = False) -> None:
    """Trace each supported package once the program imports it. `opentelemetry` stores the program's own spans too."""
    for package, integration in REGISTRY.items():
        if package not in _awaited and (opentelemetry or not integration.opentelemetry):
            _awaited.add(package)
            for module, hook in integration.hooks.items():
                when_imported(module, functools.partial(_hook, integration, hook))


def _hook(integration: Integration, hook: str, module: ModuleType) -> None:
    if integration.versions and (version := _version(integration.package)):
        lowest, beyond = integration.versions
        if not _numbers(lowest) <= _numbers(version) < _numbers(beyond):
            from handoff_trace.record.callers import functions

            functions.unfollowed[integration.package] = version
            warn_once(
                f"{integration.package} {version} is not supported, so its steps and tools are not recorded; "
                f"its model calls still are. Install '{integration.package}>={lowest},<{beyond}' to see them."
            )
            return
    file, _, function = hook.partition(":")

    def attach() -> None:
        getattr(importlib.import_module(f"{__name__}.{file}"), function)(module)

    # The warning of a failure names the function that failed.
    attach.__qualname__ = f"hooking {integration.package}{f' {version}' if integration.versions and version else ''}"
    guarded(attach)()


@functools.cache
def _version(package: str) -> str | None:
    from importlib import metadata

    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
