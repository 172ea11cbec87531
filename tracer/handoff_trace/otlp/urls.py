"""URLs in messages."""

import re


def shown(url: str) -> str:
    """The URL without the user name and password that it may hold."""
    return re.sub(r"(?<=://)[^/?#]*@", "", url, count=1)
