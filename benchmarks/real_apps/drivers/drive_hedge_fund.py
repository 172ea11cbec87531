"""The AI hedge fund on two shares: three analysts, a risk manager and a portfolio manager. Market data is a stub."""

import json
from types import SimpleNamespace

from kit import absent, prose, role_in, serve, turn

SIGNS = {"manager": "You are a portfolio manager", "reader": "Headline", "graham": "Graham", "wood": ""}
TICKERS = ["NRVN", "TLDR"]
CLIENTS = "anthropic deepseek gigachat google_genai groq ollama xai"


def answer(request, text):
    role, number = key = turn(role_in(text, SIGNS))
    if role == "manager":
        order = {"action": "buy", "quantity": 10, "confidence": 70}
        return role, json.dumps({"decisions": {name: order | {"reasoning": prose(name, 1)} for name in TICKERS}})
    if role == "reader":
        return role, json.dumps({"sentiment": "positive", "confidence": 60 + number})
    return role, json.dumps({"signal": "bullish", "confidence": 70 + number, "reasoning": prose(key, 5)})


def market(url, headers, method="GET", json_data=None):
    from src.data.models import FinancialMetrics

    ticker = next(name for name in TICKERS if name in f"{url} {json_data}")
    years = [
        {"ticker": ticker, "report_period": f"{2024 - n}", "period": "annual", "currency": "USD"} for n in range(4)
    ]
    wanted = json_data["line_items"] if json_data else FinancialMetrics.model_fields
    figures = [{name: 90.0 + 3 * len(name) - 7 * n for name in wanted} | year for n, year in enumerate(years)]
    days = [dict.fromkeys(("open", "close", "high", "low", "volume"), 50 + n % 4) for n in range(20)]
    source = {"ticker": ticker, "author": "Ada", "source": "Wire", "date": "2025-03-01", "url": "https://example.com"}
    body = {"ticker": ticker, "financial_metrics": figures, "search_results": figures}
    body["prices"] = [day | {"time": f"2025-03-{n + 1:02}"} for n, day in enumerate(days)]
    body["news"] = [source | {"title": prose([ticker, n], 1)} for n in range(4)]
    return SimpleNamespace(status_code=200, json=lambda: body)


def main():
    serve(answer)
    absent("questionary", "src.utils.visualize", *(f"langchain_{name}" for name in CLIENTS.split()))
    from src.main import run_hedge_fund
    from src.tools import api

    api._make_api_request = market
    held = {"long": 0, "short": 0, "long_cost_basis": 0.0, "short_cost_basis": 0.0, "short_margin_used": 0.0}
    portfolio = {"cash": 1e5, "margin_requirement": 0.0, "margin_used": 0.0, "positions": dict.fromkeys(TICKERS, held)}
    analysts = ["ben_graham", "cathie_wood", "news_sentiment_analyst"]
    print(run_hedge_fund(TICKERS, "2025-03-01", "2025-03-20", portfolio, selected_analysts=analysts))
