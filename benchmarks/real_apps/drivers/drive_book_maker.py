"""bilingual_book_maker translates a Markdown file piece by piece, each with the pieces before it as context."""

import json

from kit import absent, fresh, prose, report, serve, turn


def answer(request, text):
    role, _ = key = turn("translator")
    schema = request.get("response_format", {}).get("json_schema", {}).get("schema")
    if not schema:
        return role, prose(key, 5)
    count = request["messages"][-1]["content"].count("\n\n")
    fields = schema["properties"].items()
    many = [prose([key, n], 4) for n in range(count)]
    return role, json.dumps({name: many if each.get("type") == "array" else prose(key, 5) for name, each in fields})


def main():
    server = serve(answer, lambda path: {"object": "list", "data": [{"id": "gpt-4o"}]})
    absent("PyDeepLX", "anthropic", "backoff", "bs4", "bs4.element", "ebooklib", "fitz", "google", "google.genai")
    absent("groq", "litellm")
    from book_maker.loader.md_loader import MarkdownBookLoader
    from book_maker.translator.chatgptapi_translator import ChatGPTAPI

    (book := fresh("books") / "book.md").write_text(report("book", 5))
    options = {"model_api_base": f"{server.url}/v1", "context_flag": True}
    loader = MarkdownBookLoader(str(book), ChatGPTAPI, "scripted", False, "French", **options)
    loader.translate_model.set_model_list(["gpt-4o"])
    loader.make_bilingual_book()
