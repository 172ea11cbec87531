"""Ways in which programs cut a text, and look-alikes. `program` writes them out as one plain program.

A spelling is the body of a function of `text`, `lines` and `size`. One of several lines marks its cut with "# here".
"""
# ruff: noqa: E501

import random
import textwrap

LOSSY = [
    "text[:size]",
    "text[0:size]",
    "text[-size:]",
    "text[size:]",
    "text[:-size]",
    "text[: len(text) // 2]",
    "text[: min(len(text), size)]",
    "text[slice(size)]",
    "text[:size] + ' [gekürzt]'",
    "text[:size].strip().upper()",
    "text[:size].replace('\\n', ' ')",
    "html.escape(repr(text[:size]))",
    "textwrap.indent(text[:size], '> ')",
    "text[:size].rsplit(' ', 1)[0]",
    "text[: text.rfind('.', 0, size) + 1]",
    "text[: size // 2] + ' ... ' + text[-size // 2 :]",
    "text if len(text) <= size else text[: size - 1] + '…'",
    "json.dumps({'body': text})[:size]",
    "str(lines)[:size]",
    "text.encode()[:size].decode(errors='ignore')",
    "bytearray(text, 'utf-8')[:size].decode(errors='ignore')",
    "''.join(list(text)[:size])",
    "' '.join(text.split()[: size // 6])",
    "' '.join(text.split(' ')[-size // 6 :])",
    "'. '.join(text.split('.')[:2])",
    "' '.join(re.findall(r'[^.]+\\.', text)[:2])",
    "'\\n'.join(lines[:2])",
    "'\\n'.join(lines[-2:])",
    "'\\n'.join(tuple(lines)[:3])",
    "'\\n'.join(f'{n}. {line}' for n, line in enumerate(lines[:3]))",
    "'\\n'.join(line[:40] for line in lines)",
    "json.dumps([{'n': n, 'text': line} for n, line in enumerate(lines)][:2])",
    "' '.join(doc.body for doc in [Doc(line) for line in lines][:2])",
    "str(dict(list(enumerate(lines))[:2]))",
    "''.join(itertools.islice(text, size))",
    "'\\n'.join(take(lines, 2))",
    "'\\n'.join(take(iter(lines), 2))",
    "str(dict(take(dict(enumerate(lines)).items(), 2)))",
    "'\\n'.join(deque(lines, maxlen=2))",
    "''.join(deque(text, size))",
    "f'{text:.90}'",
    "f'{text:.{size}}'",
    "f'{text!r:.90}'",
    "f'{lines!s:.90}'",
    "'%.90s' % text",
    "'%.*s' % (size, text)",
    "'{:.90}'.format(text)",
    "'{body:.{n}s}'.format(body=text, n=size)",
    "format(text, f'.{size}')",
    "textwrap.shorten(text, size)",
    "textwrap.shorten(text, width=size, placeholder='…')",
    "textwrap.fill(text, 50, max_lines=2)",
    "textwrap.wrap(text, size)[0]",
    "' '.join(textwrap.wrap(text, 50)[:2])",
    "text.split('\\n')[0]",
    "text.splitlines()[-1]",
    "text.split('.', 1)[0]",
    "text.partition('\\n')[0]",
    "text.rpartition('\\n')[2]",
    "text.rsplit('\\n', 4)[0]",
    "re.split(r'(?<=\\.)\\s', text)[0]",
    "tokenizer.decode(tokenizer.encode(text)[:20])",
    "head, _, _ = text.partition('\\n')  # here\nreturn head",
    "head, *rest = text.split('\\n')  # here\nreturn head",
    "parts = text.split('\\n', 1)\nreturn parts[0]  # here",
    "if len(text) > size:\n    text = text[:size] + '...'  # here\nreturn text",
    "del lines[2:]  # here\nreturn '\\n'.join(lines)",
    "del lines[1:-2]  # here\nreturn '\\n'.join(lines)",
    "lines[2:] = []  # here\nreturn '\\n'.join(lines)",
    "while len(lines) > 2:\n    lines.pop(0)  # here\nreturn '\\n'.join(lines)",
    "while len('\\n'.join(lines)) > size:\n    lines.pop()  # here\nreturn '\\n'.join(lines)",
    "while len(text) > size:\n    text = text[:-20]  # here\nreturn text",
    "last = deque(maxlen=2)  # here\nfor line in lines:\n    last.append(line)\nreturn '\\n'.join(last)",
    "'\\n'.join(take((line.strip() for line in lines), 2))",
    "'\\n'.join(take(map(str.strip, lines), 2))",
    "str(list(take(enumerate(reversed(lines)), 2)))",
    "str(list(take((body for _, body in dict(enumerate(lines)).items()), 2)))",
    "'\\n'.join(line for n, line in enumerate(lines) if n < 2)",
    "'\\n'.join([line for _, line in zip(range(2), lines)])",
    "out = ''\nfor n in range(min(3, len(lines))):  # here\n    out += lines[n]\nreturn out",
    "text.split('\\n').pop(0)",
    "out = ''\nfor line in lines:\n    out = f'- {line}\\n'  # here\nreturn out",
    "out = 'Notes:'\nfor line in lines:\n    out += '\\n'\n    if line:\n        out = '- ' + line  # here\nreturn out",
    "out = text\nout += f' ({len(lines)} lines)'\nout = f'Now answer, in at most {size} words.'  # here\nreturn out",
    "' '.join(textwrap.wrap(text, 50, max_lines=2))",
    "while len(text) > size:\n    text = text.rstrip()[:-20]  # here\nreturn text",
    "while True:\n    if len(text) <= size:\n        break\n    text = text[:-20]  # here\nreturn text",
    "while True:\n    joined = '\\n'.join(lines)\n    if len(joined) <= size:\n        return joined\n    lines = lines[1:]  # here\nreturn ''",
    "while True:\n    if len(lines) > 2:\n        lines.pop(0)  # here\n    else:\n        break\nreturn '\\n'.join(lines)",
    "while lines:\n    if len('\\n'.join(lines)) <= size:\n        break\n    del lines[0]  # here\nreturn '\\n'.join(lines)",
    "is_long = lambda items: len(items) > 2\nwhile is_long(lines):\n    lines.pop(0)  # here\nreturn '\\n'.join(lines)",
    "total = len(text)\nwhile total > size:\n    total -= len(lines.pop(0))  # here\nreturn '\\n'.join(lines)",
    "total = len(text)\nwhile total > size:\n    gone = lines.pop()  # here\n    total -= len(gone)\nreturn '\\n'.join(lines)",
    "for _ in range(len(lines) - 2):\n    lines.pop(0)  # here\nreturn '\\n'.join(lines)",
    "out = ''\nfor line in lines:\n    if len(out) + len(line) > size:  # here\n        break\n    out += line\nreturn out",
    "out = []\nfor n, line in enumerate(lines):\n    out.append(line)\n    if n == 2:  # here\n        break\nreturn str(out)",
    "out, used = [], 0\nfor line in reversed(lines):\n    used += len(line)\n    if used > size:  # here\n        break\n"
    "    out.insert(0, line)\nreturn '\\n'.join(out)",
]
HEALTHY = [
    "print(text[:size], file=LOG) or text",
    "logging.debug('%.80s', text) or text",
    "text[:5000]",
    "f'{text:.5000}'",
    "textwrap.shorten(text, 5000)",
    "textwrap.fill(text, 50)",
    "'\\n'.join(lines[:50])",
    "'\\n'.join(deque(lines, maxlen=50))",
    "text[:]",
    "('RESULT: ' + text)[8:]",
    "('```json\\n' + text + '\\n```')[8:-4]",
    "('```\\n' + text + '\\n```').split('```')[1]",
    "('<a>' + text + '</a>').partition('<a>')[2].partition('</a>')[0]",
    "('Answer: ' + text).split(':', 1)[1]",
    "text[0].upper() + text[1:]",
    "text + ' Ref ' + hashlib.sha256(text.encode()).hexdigest()[:8]",
    "text + ' on ' + datetime.datetime(2026, 5, 4, 3, 2, 1, 999).isoformat()[:19]",
    "text + ' in ' + 'https://example.org/manuals/boilers/model-7/chapter-two.html'.split('/')[-1]",
    "text[:size] + text[size:]",
    "f'Title: {text[:40]}\\n\\n{text}'",
    "f'{lines[0]}\\n\\n' + '\\n'.join(lines[1:])",
    "'\\n'.join(text[n : n + size] for n in range(0, len(text), size))",
    "'\\n'.join(lines[::-1])",
    "'\\n'.join(sorted(lines, key=len, reverse=True)[:3])",
    "text if text[:3] != '```' else ''",
    "f'{len(text) / 7:.2f} {text}'",
    "text[:size]  # handoff: ok, a preview is enough here",
    "head, _, rest = text.partition('\\n')\nreturn f'{head}\\n---\\n{rest}'",
    "lines.sort(key=len)\nreturn '\\n'.join(lines[:2])",
    "'\\n'.join(take((line for line in lines), 50))",
    "rest, out = (line for line in lines), []\nwhile batch := list(take(rest, 2)):\n    out += batch\nreturn '\\n'.join(out)",
    "'\\n'.join(line for n, line in enumerate(lines) if n < 20)",
    "out = []\nwhile len(lines) > 0:\n    out.append(lines.pop(0))\nreturn '\\n'.join(out)",
    "lines.insert(0, '# Notes on the site, as taken on the day')\nwhile lines[0].startswith('#'):\n    lines.pop(0)\nreturn '\\n'.join(lines)",
    "out = ''\nfor line in lines:\n    out = f'{out}\\n{line}'\nreturn out",
    "out = 'Nothing at all was found on the site that day.'\nfor each in [text]:\n    out = f'Found: {each}'\nreturn out",
    "out = 'Sum up these notes on the site, in plain words: '\nout += text\nif size:\n    out = f'In {size} words: {text}'\nreturn out",
    "out = f'An older wording of the prompt, left in place: {text}'\nout = f'Sum up: {text}'\nreturn out",
    "key = text[:size]\nCACHE[key] = 1\nreturn text",
    "out = ''\nfor line in lines:\n    if len(out) > 5000:\n        break\n    out += line\nreturn out",
]

PRELUDE = """\
import datetime, hashlib, html, io, itertools, json, logging, re, textwrap
from collections import deque
from itertools import islice as take
import handoff_trace as ht

LOG, CACHE = io.StringIO(), {}

class Doc:
    def __init__(self, body):
        self.body = body

class tokenizer:
    encode = staticmethod(lambda text: [WORDS.append(w) or len(WORDS) - 1 for w in re.findall(r"\\s*\\S+", text)])
    decode = staticmethod(lambda tokens: "".join(WORDS[token] for token in tokens))
WORDS = []

def ask(messages, reply="Noted."):
    messages = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
    with ht.llm_call({"model": "scripted", "messages": messages}) as call:
        call.reply(reply)
    return reply

def tool_call(name, id="call-1", **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "content": None, "tool_calls": [{"id": id, "type": "function", "function": function}]}
"""
# Where the text comes from: a model's reply, the program itself, or a tool that a model asked for.
SOURCES = {
    "reply": """
def write_{n}():
    return ask("Write the notes for site {n}.", {text!r})

def case_{n}():
    text = write_{n}()
    ask("Notes:\\n" + cut_{n}(text, text.splitlines(), {size}))
""",
    "page": """
def case_{n}():
    text = {text!r}
    ask(f"Act on {{cut_{n}(text, text.splitlines(), {size})}} and then report back to the office.")
""",
    "tool": """
def read_{n}():
    text = {text!r}
    return cut_{n}(text, text.splitlines(), {size})

def case_{n}():
    history = [{{"role": "user", "content": "What do the notes for site {n} say?"}}]
    history.append(ask(history, tool_call("read_{n}")))
    ask([*history, {{"role": "tool", "tool_call_id": "call-1", "content": json.dumps({{"notes": read_{n}()}})}}])
""",
}
NOUNS = [
    "boiler",
    "gutter",
    "ladder",
    "cellar",
    "meter",
    "hinge",
    "pump",
    "drain",
    "fence",
    "valve",
    "socket",
    "rafter",
    "lintel",
    "cistern",
    "chimney",
    "skylight",
    "threshold",
    "banister",
    "conduit",
    "manifold",
    "shutter",
    "façade",
    "hatch",
    "joist",
    "flue",
    "grate",
    "latch",
    "mortar",
    "plinth",
    "sluice",
    "trellis",
]
VERBS = ["needs", "blocks", "hides", "supports", "touches", "feeds", "shades", "replaces", "crosses", "strains"]


def notes(pick):
    sentence = "The {} by the {} {} the {} in bay {}, beside the {}."
    rows = ((pick.sample(NOUNS, 4), bay) for bay in pick.sample(range(100, 999), 7))
    return "\n".join(sentence.format(*nouns[:2], pick.choice(VERBS), nouns[2], bay, nouns[3]) for nouns, bay in rows)


def function(name, spelling):
    """Its source, and the line of the cut in that, from 1."""
    body = spelling if "\nreturn" in spelling else f"return {spelling}"
    at = next((n for n, line in enumerate(body.splitlines()) if line.endswith("# here")), 0)
    return f"def {name}(text, lines, size):\n{textwrap.indent(body, '    ')}\n", at + 2


def program(seed=1):
    """The source, and for each spelling and source its task's id and the line of its cut."""
    pick, source, cases = random.Random(seed), PRELUDE, {}
    for spelling in LOSSY + HEALTHY:
        for origin, template in SOURCES.items():
            cutting, line = function(f"cut_{(n := len(cases))}", spelling)
            cases[spelling, origin] = str(n), source.count("\n") + line
            source += cutting + template.format(n=n, text=notes(pick), size=pick.randrange(90, 220))
    return (
        source + f"for n in range({len(cases)}):\n    with ht.task(str(n)):\n        globals()[f'case_{{n}}']()\n",
        cases,
    )
