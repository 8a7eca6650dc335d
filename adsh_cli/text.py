"""Users' text, kept as text."""

import re

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def spreadsheet_text(text: str) -> str:
    """A spreadsheet would run a name such as `=1+1`; after an apostrophe it stays text. `-1` and `+` are harmless."""
    harmless = re.fullmatch(r"[+-](\d*\.?\d*)", text)
    return f"'{text}" if text.lstrip(" ").startswith(FORMULA_STARTS) and not harmless else text


def printable(text: str) -> str:
    """Line breaks and terminal escapes in a name are shown, not obeyed."""
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)
