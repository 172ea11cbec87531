"""The few words that are known by name. Those of other languages are compared like any other word."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# They carry no content.
FILLERS = _words(
    """a about all also am an and any are as at be been being both but by can could did do does each for from had has
    have he her him his how i if in including into is it its like may me might more most must my of on one only or other
    our over please shall she should so some such than that the their them then there these they this those to us was we
    were what when where which while who whom will with would you your hello hi dear thanks thank ok okay d ll m re s t
    ve true der die das und ist ein eine le la les et est un une des de du el los las y es una en"""
)
# What follows one of these is denied or forbidden.
NEGATIONS = _words(
    """no not non false never cannot neither nor none without except excluding exclude avoid
    nicht kein keine keinen niemals ohne pas jamais sans nunca sin não nao нет не"""
)
# These deny their clause too, wherever they stand in it: "refunds are forbidden".
REFUSALS = _words(
    """forbid forbids forbidden prohibit prohibits prohibited disallowed banned barred blocked deny denies denied refuse
    refuses refused reject rejects rejected decline declines declined excluded excludes ineligible unable against
    nothing withhold withheld skip omit avoids avoided avoiding"""
)
# The same, inside a run of Japanese, Chinese, Korean or Thai.
UNSPACED_NEGATIONS = ("ない", "ません", "禁止", "不", "勿", "没", "沒", "않", "금지", "ไม่", "ห้าม")
REQUIREMENTS = _words("must only always required requires require mandatory need needs shall should deadline ensure")
# With one of these a summary tells of a rule, and not only of its subject.
RULE_WORDS = _words(
    """user asked said wants wanted prefers told rule constraint convention policy instruction requirement limit limited
    keep leave stay remain untouched unchanged frozen every"""
)

_UNITS = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen"""
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
NUMBERS = {word: n for n, word in enumerate(_UNITS.split())} | {w: 20 + 10 * n for n, w in enumerate(_TENS.split())}
SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
# Only straight after digits, as in "40k". A small "m" is as often metres or minutes.
SHORT_SCALES = {"k": 10**3, "K": 10**3, "M": 10**6, "B": 10**9, "bn": 10**9, "万": 10**4}

_MONTHS = "january february march april may june july august september october november december"
MONTHS = {name: n for n, month in enumerate(_MONTHS.split(), 1) for name in (month, month[:3])} | {"sept": 9}
