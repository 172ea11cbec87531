import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from itertools import combinations

import pytest

import handoff_trace as ht
from handoff_trace.results.flow import FlowChart, FlowEdge
from handoff_tui.reports.html.flow import flow_picture
from tests.reports.recorded import HOSTILE, PLAN, record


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


def test_the_page_leads_with_the_faults_and_sets_wrong_answers_beside_the_expected(cli, tmp_path):
    with ht.run("run"), ht.task("a", expected={"cause": ["the flag"]}):
        ht.handoff(PLAN, lambda text: text[:31], producer="planner", consumer="executor", key="plan")
        ht.score("cause", False, answer="the pool")
    page = Page(exported(cli, tmp_path).read_text(encoding="utf-8"))
    assert page.texts["td"][0] == "planner → executor: plan cut to 31 characters"
    assert page.texts["td"][2:7] == ["a", "cause", "the flag", "the pool", "plan"]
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


def test_the_labels_of_routes_that_cross_do_not_overlap():
    routes = [FlowEdge(producer, consumer, 0.5, True) for producer in "ab" for consumer in "cd"]
    picture = flow_picture(FlowChart((("a", "b"), ("c", "d")), tuple(routes)))
    places = [(float(x), float(y)) for x, y in re.findall(r'<text x="([\d.]+)" y="([\d.]+)"[^>]*>✗', picture)]
    assert len(places) == 4
    assert all(abs(x - u) > 35 or abs(y - v) > 12 for (x, y), (u, v) in combinations(places, 2))
