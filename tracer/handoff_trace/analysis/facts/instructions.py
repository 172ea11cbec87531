"""Telling a user's standing instruction or prohibition from a question, a remark, a one-off request or chatter."""

import re

from handoff_trace.analysis.facts.splitting import split_facts
from handoff_trace.analysis.facts.terms import NOT, terms_of

_LONGEST, _END, _MOST_TYPED = 400, 350, 10_000
# A code block, a quotation, or what a program puts around a message.
_PASTED = re.compile(r"```.*?```|^>[^\n]*|<(system[\w-]*)>.*?</\1>", re.DOTALL | re.MULTILINE)
# Words that may stand before the verb of a command.
_OPENING = r"""(?:(?:ok|okay|yes|yeah|yep|no|nope|oh|ah|hmm+|and|but|also|so|then|just|please|pls|actually|again
    |important|note|btw)\b\W*)*"""
# With these verbs, "don't" opens a remark.
_NO_REMARK = r"(?!(?:worry|know|think|see|understand|mind|care|work|exist|have|seem|get|need|match|appear|like)\b)"
_DO_NOT = rf"(?:do\ not|don'?t)\ {_NO_REMARK}"
# Verbs that are used for a way of working.
_MANNER = r"(?:run|write|ask|verify|test|follow|match|put|name|commit|work|reply|respond|include|treat|start|read)"
_LASTING = r"(?:each|every|whenever|unless|only|instead\ of|rather\ than|(?:before|after|when)\ \w+ing)"
_FORMS = (
    # Never edit migrations. Let's avoid globals. Stop adding comments.
    rf"(?:{_DO_NOT}|let'?s\ not\ {_NO_REMARK}|(?:let'?s\ )?(?:never(?!\ ?mind)|avoid)\ )",
    r"(?:stop\ \w+ing|try\ (?:not\ to|to\ (?:avoid|keep))|refrain\ from|under\ no\ circumstances)\ ",
    # No emojis in titles.
    r"no\ (?!the\b|it\b|this\b|that\b)(?:\w+\ ){1,2}(?:please|allowed|unless|anywhere|ever)\b",
    r"no\ (?:\w+s\ in|(?:\w+\ ){1,2}in\ (?:our|any))\ ",
    # Always run the linter. Keep prices in pence.
    r"(?:always|make\ sure|be\ sure|ensure|remember|prefer|stick\ (?:to|with))\b",
    r"(?:keep(?!\ (?:going|on))|leave|preserve|use|be\ (?!right\b))\b",
    # Run the linter before committing. Reply to each comment. Ask me first.
    rf"{_MANNER}\ (?:(?!\ and\ ).)*\b{_LASTING}\b",
    rf"(?:when|if|before|after)\ \w+ing\ [^,]+,\ {_MANNER}\ |(?:ask|check\ with|confirm\ with)\ me\ ",
    r"only\ (?:ever|use|run|edit|change|touch|deploy|commit|push|add|write|send|call|ship|reply|answer)\ ",
    # I don't want globals. You can't push there.
    r"(?:i|we)(?:\ really|\ personally)?\ (?:(?:don'?t|do\ not|never)\ want|always\ want|prefer|(?:would\ )?rather)\ ",
    r"(?:whenever|every\ time|each\ time|before|after)\ (?:you|each|every|any)\ ",
    r"we\ (?:always\ |never\ |only\ |(?:don'?t|do\ not)\ )use\ ",
    r"you\ (?:can'?t|cannot|may\ not|shouldn'?t|should\ not|are\ not\ to)\ ",
)
_CLAUSE_START = r"(?:^(?:/[\w:-]+\ )?|[,:;]\ |\ [-–—]\ |\ (?=please\ ))[*_]*"
# Slow to compile, so that is left until a run has a summary.
_COMMAND = rf"(?x){_CLAUSE_START}{_OPENING}(?:{'|'.join(_FORMS)})|\ (?:and|but)\ {_DO_NOT}"
_FIRM = re.compile(
    rf"\b(?:never|always|avoid|must\ not|from\ now\ on)\b|\b{_DO_NOT}|禁止|必ず|ないでく|不得|금지", re.VERBOSE
)
_RULE = re.compile(
    r"""\b(?:must(?!\ (?:have\ been|'ve))|mustn'?t|shall|mandatory|forbidden|prohibited|not\ allowed|off.limits
    |from\ now\ on|going\ forward|at\ all\ times
    |(?:should|needs?\ to|has\ to|have\ to)\ (?:always|never|only|stay|remain)
    |(?:shouldn'?t|should\ not)\ (?!(?:have|need|it|we|i|this|that)\b|matter|happen
        |be\ (?:\w+ing|a\ problem|an\ issue))\w+
    |niemals|muss|müssen|darf\ (?:nicht|kein\w*)|bitte\ (?:nicht|kein\w*|immer)
    |jamais|doit|doivent|nunca|deben?|никогда)\b
    |禁止|不要(?![でなだ）)]|$)|必须|必須|勿|不得|ないで(?![すし])|必ず|금지|반드시|ห้าม""",
    re.VERBOSE,
)
# A question; a line of code, data or a log; the end of a quotation; and a wish for the moment, as in "keep it".
_OTHER = re.compile(
    r"""\?\W*$|？$|^\W*(?:why|how|what|where|is|are|does|did|should\ (?:we|i)|can\ you|could\ you)\b
    |[{}|\t]|^[\d"$+➜]|^/\w*/|\w=|:=|\.\w+:\d|^[^"“]*["”]$
    |\b(?:yet|for\ now|this\ time|right\ now)\b|\b(?:don'?t\ \w+|keep|leave|use)\ (?:it|that|this|them|anything)\b
    |\buse\ .*\ to\ \w+\ (?:it|this|these|those|them|all)\b""",
    re.VERBOSE,
)


def is_instruction(sentence: str) -> bool:
    """It goes by the grammar: "Never edit migrations" is one, and "No, go on" and "It doesn't work" are not."""
    text = sentence.casefold().replace("’", "'")
    if len(text) > _LONGEST or not (re.search(_COMMAND, text) or _RULE.search(text)) or _OTHER.search(text):
        return False
    # "Don't do that" names nothing that a summary could keep.
    return len(set(terms_of(sentence)) - {NOT}) > 1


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
