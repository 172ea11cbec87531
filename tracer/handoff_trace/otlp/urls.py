"""Addresses, for reading, sending and receiving alike."""

import ipaddress
import re


def shown(url: str) -> str:
    """The URL without the user name and password that it may hold."""
    return re.sub(r"(?<=://)[^/?#]*@", "", url, count=1)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
