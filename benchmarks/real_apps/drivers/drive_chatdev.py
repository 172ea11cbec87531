"""ChatDev's default company settles the product and language, then writes, reviews and documents two files."""

import logging
import time
from types import SimpleNamespace

from kit import SRC, absent, code, fresh, prose, report, role_in, serve, stub, turn

SIGNS = {
    "counsellor": "Here is a conversation between two roles",
    "product": "ONLY discuss the product modality",
    "language": "ONLY discuss the target programming language",
    "reviewer": "highest priority",
    "fixer": "modify corresponding codes",
    "manual": "manual.md",
    "packager": "write a requirements.txt",
    "coder": "",
}


def answer(request, text):
    role, number = key = turn(role_in(text, SIGNS))

    def files():
        blocks = (f"{name}\n```python\n{code([key, name])}```" for name in ("main.py", "rates.py"))
        return "\n\n".join([prose(key, 2), *blocks])

    def packages():
        return f"requirements.txt\n```\n# {prose(key, 1)}\nnumpy>=1.26\n```"

    replies = {
        "product": lambda: prose(key, 4) if number < 3 else "<INFO> Application",
        "language": lambda: "<INFO> Python",
        "reviewer": lambda: prose(key, 6),
        "manual": lambda: f"manual.md\n```\n{report(key, 2)}\n```",
        "packager": packages,
        "counsellor": packages,
    }
    return role, replies.get(role, files)()


def main():
    serve(answer)
    absent("bs4", "wikipediaapi", "colorama", "visualizer", "visualizer.app", "ecl")
    stub("ecl.memory", Memory=lambda: SimpleNamespace(memory_data={}))
    stub("markdown", markdown=str)

    from camel.typing import ModelType
    from chatdev import chat_chain, chat_env

    chat_env.time = chat_chain.time = SimpleNamespace(sleep=lambda seconds: time.sleep(0.1))
    # It would install whatever the generated program fails to import.
    chat_env.ChatEnv.fix_module_not_found_error = staticmethod(lambda reports: None)
    fresh(SRC / "WareHouse")
    settings = [str(SRC / f"company/{name}Config.json") for name in ("ChatChain", "Phase", "Role")]
    chain = chat_chain.ChatChain(*settings, prose("request", 5), "Rates", "Office", ModelType.GPT_4O, "")
    logging.basicConfig(filename=chain.log_filepath, level=logging.INFO)
    chain.pre_processing()
    chain.make_recruitment()
    chain.execute_chain()
    chain.post_processing()
