"""TradingAgents with its news and fundamentals analysts, and both debates. Yahoo Finance is a stub."""

import os
import tempfile
from datetime import timedelta
from types import SimpleNamespace

from kit import absent, phrase, prose, report, role_in, serve, stub, turn
from scripted import call

SIGNS = {
    "portfolio manager": "As the Portfolio Manager",
    "research manager": "As the Research Manager",
    "trader": "You are a trading agent",
    "news": "You are a news researcher",
    "fundamentals": "analyzing fundamental information",
    **{side: f"You are a {side} Analyst" for side in ("Bull", "Bear")},
    **{side: f"As the {side} Risk Analyst" for side in ("Aggressive", "Conservative", "Neutral")},
}
# The schema that a role answers in, its verdict, and its fields of text.
FORMS = {
    "research manager": ("ResearchPlan", "recommendation", ("rationale", "strategic_actions")),
    "trader": ("TraderProposal", "action", ("reasoning",)),
    "portfolio manager": ("PortfolioDecision", "rating", ("executive_summary", "investment_thesis")),
}
DAY = "2026-03-10"


def answer(request, text):
    role, _ = key = turn(role_in(text, SIGNS))
    if key == ("news", 1):
        company = call("get_news", ticker="NVDA", start_date="2026-03-03", end_date=DAY)
        return role, [company, call("get_global_news", curr_date=DAY)]
    if key == ("fundamentals", 1):
        return role, call("get_fundamentals", ticker="NVDA", curr_date=DAY)
    if role in FORMS:
        schema, verdict, fields = FORMS[role]
        return role, call(schema, **{verdict: "Buy"}, **{field: prose([key, field], 5) for field in fields})
    return role, report(key, 2) if role in ("news", "fundamentals") else prose(key, 8)


def articles(key, count):
    return [
        {"content": {"title": phrase([key, n]), "summary": prose([key, n], 3), "pubDate": "2026-03-08T09:00:00Z"}}
        for n in range(count)
    ]


def main():
    # The app remembers its decisions, and each run must start without any.
    os.environ["HOME"] = tempfile.mkdtemp(dir=".")
    address = f"{serve(answer).url}/v1"
    absent("pandas", "stockstats", "dateutil")
    facts = {"longName": "NVIDIA Corporation", "sector": "Technology", "marketCap": 4_100_000_000, "trailingPE": 48.2}
    company = SimpleNamespace(info=facts, get_news=lambda count: articles("company", 4))
    stub("dateutil.relativedelta", relativedelta=timedelta)
    stub("yfinance", Ticker=lambda _: company, Search=lambda query, **_: SimpleNamespace(news=articles(query, 2)))
    stub("yfinance.exceptions", YFRateLimitError=ConnectionError)
    from tradingagents.default_config import DEFAULT_CONFIG
    from tradingagents.graph.trading_graph import TradingAgentsGraph

    graph = TradingAgentsGraph(("news", "fundamentals"), config=DEFAULT_CONFIG | {"backend_url": address})
    state, _ = graph.propagate("NVDA", DAY)
    print(state["final_trade_decision"])
