import os
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

import handoff_trace as ht
from handoff_trace.results.flow import FlowChart, FlowEdge
from handoff_tui.reports.html.map_drawing import flow_picture
from tests.reports.recorded import HOSTILE, PLAN, record
from tests.viewer import samples


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), {}
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.texts.setdefault(self.tags[-1] if self.tags else "", []).append(data)


def exported(cli, tmp_path):
    result = cli("export", "--format", "html", "-o", tmp_path / "report.html")
    assert result.exit_code == 0, result.stderr
    return tmp_path / "report.html"


def test_the_page_has_both_charts_the_flow_and_every_diff(cli, tmp_path):
    record("whole", {"a": [0], "b": [1]})
    record("cut", {"a": [1, 1], "b": [1, 1]}, keep=31)
    page = Page(exported(cli, tmp_path).read_text(encoding="utf-8"))
    assert page.texts["del"] == [PLAN[31:]] * 2
    assert page.tags.count("circle") == 2
    assert {"1/2", "2/2", f"✗ {31 / len(PLAN):.0%}"} <= set(page.texts["text"])
    assert page.attributes.isdisjoint({"src", "href"})


def test_a_long_equal_stretch_is_folded_so_that_the_cut_is_in_view(cli, tmp_path):
    plan = " ".join(f"step{number}" for number in range(400))
    record("run", {"a": [1]}, plan=plan, keep=2000)
    page = Page(exported(cli, tmp_path).read_text(encoding="utf-8"))
    head, middle, tail = [text for text in page.texts["span"] if text in plan][:3]
    assert head + middle + tail == plan[:2000]
    assert f"{len(middle):,} more characters" in page.texts["summary"]
    assert page.texts["del"] == [plan[2000:]]


def test_the_page_leads_with_the_faults_and_sets_wrong_answers_beside_the_expected(cli, tmp_path):
    with ht.run("run"), ht.task("a", expected={"cause": ["the flag"]}):
        ht.handoff(PLAN, lambda text: text[:31], producer="planner", consumer="executor", key="plan")
        ht.score("cause", False, answer="the pool")
    page = Page(exported(cli, tmp_path).read_text(encoding="utf-8"))
    assert page.texts["td"][0] == "planner → executor: plan cut to 31 characters"
    assert page.texts["td"][1:6] == ["a", "cause", "the flag", "the pool", "plan"]
    assert "plan" in page.texts["code"]


@pytest.mark.live
def test_hostile_payloads_are_text_in_a_real_browser(cli, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    nasty = f'"></svg></title></style>{HOSTILE}'
    record(nasty, {nasty: [1]}, plan=f"{PLAN} {nasty}", keep=31, planner=nasty)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    address = exported(cli, tmp_path).as_uri()
    page = Page(subprocess.run([browser, *flags, address], capture_output=True, text=True, check=True).stdout)
    assert {"script", "img"}.isdisjoint(page.tags)
    assert page.texts["title"][0].startswith("handoff-trace: ")
    assert page.texts["del"][0].endswith(nasty.replace("\x1b", "␛"))


def test_the_page_colours_a_prompt_by_origin_and_marks_its_gap(cli, store, tmp_path):
    samples.relay(store)
    page = Page(exported(cli, tmp_path).read_text(encoding="utf-8"))
    assert {"input", "planner"} <= set(page.texts["small"])
    assert f"✂ {len(samples.plan_for('bakery')) - 60} characters cut" in page.texts["b"]
    assert "script" not in page.tags


def test_a_tangled_flow_is_a_table_of_producers_and_consumers():
    names = "abcdefghijklmnopqrstuvwx"
    edges = [FlowEdge(a, b, 0.5, 1, lossy=a == "a") for a, b in zip(names, names[12:] + names[:12], strict=True)]
    page = Page(flow_picture(FlowChart(tuple(names), tuple(edges))))
    assert "svg" not in page.tags
    assert sorted(page.texts["td"]) == [*["50%"] * 23, "✗ 50%"]
