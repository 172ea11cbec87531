"""URLs and counts as messages spell them."""

import re


def shown(url: str) -> str:
    """The URL without the user name and password that it may hold."""
    return re.sub(r"(?<=://)[^/?#]*@", "", url, count=1)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
