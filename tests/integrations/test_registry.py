import importlib
import json
import sys
from pathlib import Path

import pytest

import handoff_trace as ht
from handoff_trace import integrations
from handoff_trace.integrations import frameworks
from handoff_trace.integrations.integration import Integration
from handoff_trace.record import guard
from handoff_trace.record.callers import functions
from handoff_trace.spans import keys
from tests.record.reading import spans

HOOKS = [hook for integration in frameworks.INTEGRATIONS for hook in integration.hooks.values()]


@pytest.fixture
def acme(tmp_path, monkeypatch):
    """Installs a package of some version, with two modules that are hooked, and gives those that the hook got."""

    def install(version, hook=None):
        (tmp_path / f"acme-{version}.dist-info").mkdir()
        (tmp_path / f"acme-{version}.dist-info/METADATA").write_text(f"Name: acme\nVersion: {version}\n")
        hooked, modules = [], ("acme_agents", "acme_tools")
        declared = Integration("acme", dict.fromkeys(modules, "integration:acme"), ("1.9", "2"))
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setattr(integrations.integration, "acme", hook or hooked.append, raising=False)
        monkeypatch.setattr(integrations, "REGISTRY", {"acme": declared})
        monkeypatch.setattr(integrations, "_awaited", set())
        monkeypatch.setattr(functions, "unfollowed", {})
        integrations._version.cache_clear()
        integrations.install()
        for module in modules:
            (tmp_path / f"{module}.py").touch()
            importlib.invalidate_caches()
            importlib.import_module(module)
            del sys.modules[module]
        return [module.__name__ for module in hooked]

    return install


@pytest.mark.parametrize("version", ["1.9", "1.10.0", "1.99.1.post1"])
def test_a_supported_version_is_hooked_as_it_is_imported(acme, version, capsys):
    assert acme(version) == ["acme_agents", "acme_tools"]
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("version", ["1.8.12", "2.0.0", "2.0.0rc1", "10.0"])
def test_an_unsupported_version_is_left_alone_with_one_warning(acme, version, capsys):
    assert acme(version) == []
    [warning] = capsys.readouterr().err.splitlines()
    assert f"acme {version} is not supported" in warning and "'acme>=1.9,<2'" in warning


def test_the_steps_of_a_program_on_an_unsupported_version_say_what_is_not_seen(acme, store):
    acme("1.8")
    with ht.run("old"), ht.llm_call({"model": "m", "prompt": "Hi"}):
        pass
    [step] = spans(store, "step")
    assert list(step.attributes[keys.UNSEEN]) == ["the steps, tools and state of acme 1.8, which is not supported"]


def test_a_hook_that_fails_gives_one_warning_with_the_package_and_version(acme, capsys, monkeypatch):
    monkeypatch.delenv(guard.STRICT_VARIABLE)
    acme("1.12", lambda module: module.Agent)
    [warning] = capsys.readouterr().err.splitlines()
    assert "acme 1.12" in warning


@pytest.mark.parametrize("hook", sorted(set(HOOKS)))
def test_every_declared_hook_exists(hook):
    file, _, function = hook.partition(":")
    assert callable(getattr(importlib.import_module(f"handoff_trace.integrations.{file}"), function))


@pytest.mark.parametrize(
    "integration", [each for each in frameworks.INTEGRATIONS if each.versions], ids=lambda each: each.package
)
def test_the_lowest_supported_version_is_the_one_that_is_tested_and_documented(integration):
    root = Path(__file__).parents[2]
    lowest, beyond = integration.versions
    pins = json.loads((root / "tests/programs/environments-lowest.json").read_text())
    pinned = {pin.partition("[")[0].partition("=")[0]: pin.partition("==")[2] for each in pins.values() for pin in each}
    assert pinned[integration.package] == lowest
    assert f"`{integration.package}>={lowest},<{beyond}`" in (root / "docs/frameworks.md").read_text()
