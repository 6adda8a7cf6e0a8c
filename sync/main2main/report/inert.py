"""Upstream's text, made to stay text: it pings nobody, closes nothing, and breaks no table or terminal."""

import re

# A forge reads references from the characters alone, escaped or not. One that cannot be seen parts them.
PARTING = "\u200b"
_ISSUE = r"(?<=[#!])(?=\d)|(?<=\bGH-)(?=\d)|(?<=/issues/)|(?<=/pull/)|(?<=/pulls/)"
_MENTION_OR_LINK = r"(?<=@)(?=\w)|(?<=:)(?=//)|(?<=\bwww)(?=\.)"
_SKIPS_CI = r"(?<=\[)(?=(?:skip|no)[ -](?:ci|actions)\]|(?:ci|actions)[ -]skip\])"
_ACTIVE = re.compile(f"{_ISSUE}|{_MENTION_OR_LINK}|{_SKIPS_CI}", re.IGNORECASE)
_CONTROL = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$]|^[-+=#]|:(?=[\w+-]+:)")
_LIST_NUMBER = re.compile(r"^\d+(?=[.)](?: |$))")
_CODE_SPAN = re.compile(r"(?<!`)(`[^`|]+`)(?!`)")


def printable(text: str) -> str:
    """Without what a terminal would obey. Line feeds and tabs stay."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def commit_message(text: str) -> str:
    """On one line, so that it cannot pose as a trailer."""
    return _ACTIVE.sub(PARTING, printable(" ".join(text.split())))


def markdown(text: str) -> str:
    """For a paragraph or a table cell. Of its markup only plain `code` is kept."""
    parts = _CODE_SPAN.split(commit_message(text))
    parts[::2] = [_MARKUP.sub(r"\\\g<0>", part) for part in parts[::2]]
    return _LIST_NUMBER.sub(r"\g<0>\\", "".join(parts))


def code_block(text: str, language: str = "text") -> str:
    # A squash merge turns the body into a commit message, where no fence holds `fixes #1` back.
    text = re.sub(f"{_ISSUE}|{_SKIPS_CI}", PARTING, printable(text), flags=re.IGNORECASE)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
