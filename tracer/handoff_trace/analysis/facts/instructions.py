"""Telling a user's standing instruction or prohibition from a question, a remark, a one-off request or chatter."""

import re

from handoff_trace.analysis.facts.splitting import split_facts
from handoff_trace.analysis.facts.terms import NOT, terms_of

_LONGEST, _END, _MOST_TYPED = 400, 350, 10_000
# A code block, a quotation, or what a program puts around a message.
_PASTED = re.compile(r"```.*?```|^>[^\n]*|<(system[\w-]*)>.*?</\1>", re.DOTALL | re.MULTILINE)
# Words that may stand before the verb of a command.
_OPENING = r"""(?:(?:ok|okay|yes|yeah|yep|no|nope|oh|ah|hmm+|and|but|also|so|then|just|please|pls|actually|again
    |important|note|btw|make\ sure\ (?:you|to)|(?:remember|be\ sure|don'?t\ forget)\ to)\b\W*)*"""
# With these verbs, "don't" opens a remark or a reminder.
_NO_REMARK = r"""(?!(?:worry|know|think|see|understand|mind|care|work(?!\ on)|exist|have|seem|get|need|match|appear|like
    |bother|forget)\b)"""
_DO_NOT = rf"(?:do\ not|don'?t)\ {_NO_REMARK}"
# Verbs that are used for a way of working.
_MANNER = r"(?:run|write|ask|verify|test|follow|match|put|name|commit|work|reply|respond|include|treat|start|read)"
_LASTING = r"(?:each|every|whenever|unless|only|instead\ of|rather\ than|(?:before|after|when)\ \w+ing)"
_FORMS = (
    # Never edit migrations. Let's avoid globals. Stop adding comments.
    rf"(?:{_DO_NOT}|let'?s\ not\ {_NO_REMARK}|(?:let'?s\ )?(?:never(?!\ ?mind)|avoid)\ )",
    r"(?:stop\ \w+ing|try\ (?:not\ to|to\ (?:avoid|keep))|refrain\ from|under\ no\ circumstances|hands\ off)\ ",
    # No emojis in titles.
    r"no\ (?!the\b|it\b|this\b|that\b)(?:\w+\ ){1,2}(?:please|allowed|unless|anywhere|ever)\b",
    r"no\ (?:\w+s\ in|(?:\w+\ ){1,2}in\ (?:our|any))\ ",
    # Always run the linter, but not "always fails".
    r"(?:always(?!\ the\b|\ \w+[^s]s\b)|prefer|stick\ (?:to|with))\ ",
    # Run the linter before committing. Reply to each comment. Ask me first.
    rf"{_MANNER}\ (?:(?!\ and\ ).)*\b{_LASTING}\b",
    rf"(?:when|if|before|after)\ \w+ing\ [^,]+,\ {_MANNER}\ |(?:ask|check\ with|confirm\ with)\ me\ (?!questions)",
    r"only\ (?:ever|use|run|edit|change|modify|touch|deploy|commit|push|add|write|send|call|ship|reply|answer)\ ",
    # Fix the login, but leave the tests alone. Make sure that the API stays as it is.
    r"(?:keep|leave)\ (?:\S+\ ){1,5}(?:alone|unchanged|untouched)\b|make\ sure\ (?:\S+\ ){1,5}stays?\ ",
    # I don't want globals. You can't push there.
    r"(?:i|we)(?:\ really|\ personally)?\ (?:(?:don'?t|do\ not|never)\ want|always\ want|prefer|(?:would\ )?rather)\ ",
    r"(?:whenever|every\ time|each\ time|before|after)\ (?:you|each|every|any)\ ",
    r"we\ (?:always\ |never\ |only\ |(?:don'?t|do\ not)\ )use\ ",
    r"you\ (?:can'?t|cannot|may\ not|shouldn'?t|should\ not|are\ not\ to)\ ",
)
# These ask for one thing as often as they set a rule, so they count only where they open a sentence.
_FIRST_FORMS = (
    # Keep prices in pence. Use tabs, but not "use the search skill" or "use grep to find it".
    r"(?:keep(?!\ (?:going|on|in\ mind)\b)|leave(?!\ an?\ )|preserve|be(?!\ (?:right|honest|sure)\b))\ ",
    r"use\ (?!.*(?:\ to\ \w|https?:|@|skill|plugin|superpower))",
    # Make sure that all prices are in pence, but not "make sure that it builds".
    r"""(?:make\ sure|be\ sure|ensure|remember|(?:do\ not|don'?t)\ forget)\ (?:that\ )?
    (?:\w{3,}s\ |.*\b(?:all|any|each|every\w*|always|never|only|not?|don'?t|before)\b)""",
)
_START = r"(?:^(?:/[\w:-]+\ )?|\ (?=please\ ))[*_]*"
# Slow to compile, so that is left until a run has a summary.
_COMMAND = rf"""(?x)(?:{_START}|[,:;]\ [*_]*|\ [-–—]\ |\ \((?=do)){_OPENING}(?:{"|".join(_FORMS)})
    |{_START}{_OPENING}(?:{"|".join(_FIRST_FORMS)})|\ (?:and|but)\ (?:{_DO_NOT}|never\ (?!\w+(?:[^s]s|ed|en)\b))"""
_FIRM = re.compile(
    rf"\b(?:never|always|avoid|must\ not|from\ now\ on)\b|\b{_DO_NOT}|禁止|必ず|ないでく|不得|금지", re.VERBOSE
)
# Far into a sentence, or after "I think", a "should" only says what the user expects to happen.
_RULE = re.compile(
    r"""\b(?:must(?!\ (?:have\ been|'ve))|mustn'?t|shall(?!\ (?:we|i)\b)|mandatory|forbidden|prohibited
    |not\ (?:allowed|permitted)|off.limits|from\ now\ on|going\ forward|at\ all\ times)\b
    |^(?!.*(?:i\ think|maybe|\.\.\.$))(?:\S+\ ){1,7}
        (?:(?:should|needs?\ to|has\ to|have\ to)\ (?:always|never|only|stay|remain|avoid)
        |should(?:n'?t|\ not)\ (?!(?:have|need|it|we|i|this|that)\b|matter|happen|be\ (?:\w+ing|a\ problem|an\ issue)))
    |^(?:all|every)\ (?:\w+\ ){1,3}(?:should|(?:is|are|needs?)\ to)\ """,
    re.VERBOSE,
)
FOREIGN_RULE = re.compile(
    r"""\b(?:niemals|muss|müssen|darf\ (?:nicht|kein\w*)|bitte\ (?:nicht|kein\w*|immer)
    |jamais|doit|doivent|nunca|deben?|никогда)\b
    |禁止|不要(?![でなだ）)」]|$)|必须|必須(?!では)|勿|不得|ないで(?![すし])|必ず|금지|반드시|마세요|ห้าม
    |^(?:ne\ \w+\ pas|non\ \w+re|не\ \w+(?:й|йте|ите)|\w+[ae]\ (?:immer|siempre|sempre|toujours))\ """,
    re.VERBOSE | re.IGNORECASE,
)
# "Could you always run ruff?" is no question.
_POLITE = re.compile(
    r"""(?:(?:can|could|would)\ you|i(?:'d\ like|\ want)\ you\ to)\ (?:please\ )?
    ((?:always|never|avoid|ask)\ .*?)\?*$""",
    re.VERBOSE,
)
# A question, a list's heading, and a wish for the moment, as in "keep it".
_PASSING = re.compile(
    r"""\?\W*$|[？:]$|^\W*(?:why|how|what|where|is|are|does|did|should\ (?:we|i)|can\ you|could\ you)\b
    |\b(?:yet|for\ now|this\ time|right\ now|in\ that\ case)\b|\bnow\W*$
    |\b(?:keep|leave|use)\ (?:it|that|this|them)\b(?<!not\ use\ this)
    |\bdon'?t\ \w+\ (?:it|that|this|them|anything(?!\ (?:in|to|without|under|outside)\b))\b""",
    re.VERBOSE,
)
# A line of code, data or a log, or the end of a quotation. A sentence that opens as a rule may hold any of them.
_PASTED_LINE = re.compile(r"""[{}|│\t]|^[\d"$+➜]|^/\w*/|\w=|:=|\.\w+:\d|^[^"“]*["”]$|^\w*error:""")
_OPENS_AS_A_RULE = re.compile(r"(?:please )?(?:never|always|do not|don'?t) ")


def is_instruction(sentence: str) -> bool:
    """It goes by the grammar: "Never edit migrations" is one, and "No, go on" and "It doesn't work" are not."""
    if len(text := sentence.casefold().replace("’", "'")) > _LONGEST:
        return False
    text = polite[1] if (polite := _POLITE.match(text)) else text
    if not (re.search(_COMMAND, text) or _RULE.search(text) or FOREIGN_RULE.search(text)) or _PASSING.search(text):
        return False
    # "Keep those" names nothing that a summary could keep, and "Don't push" does.
    terms = len(set(terms_of(sentence)) - {NOT})
    return terms > 0 if _OPENS_AS_A_RULE.match(text) else terms > 1 and not _PASTED_LINE.search(text)


def typed_sentences(message: str) -> list[str]:
    """The sentences of a user's message, without what was probably pasted or put there by a program.

    People type a long message's first and last line. Between them only a firm rule counts, if the whole can be typed.
    """
    text = _PASTED.sub("", message).strip()
    sentences = split_facts(text)
    if len(text) <= 2 * _END:
        return sentences
    lines = text.splitlines()
    ends = f"{lines[0][:_END]}\n{lines[-1][-_END:]}"
    return [each for each in sentences if each in ends or (len(text) <= _MOST_TYPED and _FIRM.search(each.casefold()))]
