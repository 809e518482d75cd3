"""Makes text from outside safe to store and to show: secrets masked, control characters gone."""

import re
from collections.abc import Sequence

MASK = "***"

_NAME = (
    r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|credentials?|signature|cookie|dsn|auth"
    r"|authorization|api[_-]?keys?|(?:access|secret|private|account|license|[_-])[_-]?key(?:[_-]id)?)"
)
_VALUE = r"""(?:\[[^\]\n]{0,999}\]|\\?"[^"\n]{0,999}"|'[^'\n]{0,999}'|[^\s,;&"']+)"""
_SECRETS = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (r"(://[^/\s:@]{0,99}:)[^/\s]{1,999}@", rf"\1{MASK}@"),
        (r"(://)[^/\s:@]{16,999}@", rf"\1{MASK}@"),
        (r"""(/[^\s?"']{0,200}\?)[\w%.\[\]-]+=[^\s"')]*""", rf"\1{MASK}"),  # a query string
        (r"(hooks\.slack\.com/services/)[\w/]+", rf"\1{MASK}"),
        (r"\b(bearer|basic)\s+(?=\S*[\d=_-]|\S{16})[\w.~+/=-]{6,}", rf"\1 {MASK}"),
        (r"""(cookie["']?\s*[:=]\s*)[^\n]+""", rf"\1{MASK}"),
        (
            rf"""({_NAME}\\?["']?\s*[:=]\s*(?:(?:bearer|basic|token)\s+)?)"""
            rf"(?!(?:none|null|true|false|bearer|basic)\b){_VALUE}",
            rf"\1{MASK}",
        ),
        (rf"(--(?!-)(?:[\w-]{{0,60}}[-_])?(?:{_NAME}|key)\s+)(?!-){_VALUE}", rf"\1{MASK}"),
        (r"\b(?:hf_|sk-|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|nvapi-)[\w-]{16,}", MASK),
        (r"\b(?-i:(?:AKIA|ASIA)[0-9A-Z]{16}|AIza[\w-]{35})\b", MASK),
        (r"\beyJ[\w-]{8,2000}\.[\w-]{8,4000}\.[\w-]*", MASK),
    )
]
_SECRET_FLAG = re.compile(rf"-(?:[\w-]*[-_])?(?:{_NAME}|key)", re.IGNORECASE)
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]{0,999}(?:\x07|\x1b\\))")
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def mask(text: str) -> str:
    for pattern, replacement in _SECRETS:
        text = pattern.sub(replacement, text)
    return text


def printable(text: str) -> str:
    """One line that cannot steer a terminal."""
    return _CONTROLS.sub(" ", _ESCAPES.sub("", text))


def quote(text: str, limit: int = 400) -> str:
    """Text from outside, ready to keep. It is cut after masking, which could miss half a secret."""
    safe = mask(printable(text[: limit + 4096])).strip()
    return safe if len(safe) <= limit else safe[: limit - 1] + "…"


def quote_command(argv: Sequence[str], limit: int = 400) -> str:
    words, secret = [], False
    for word in argv:
        name, equals, _ = word.partition("=")
        if secret and not word.startswith("--"):
            words.append(MASK)
            secret = False
        else:
            is_secret = bool(_SECRET_FLAG.fullmatch(name[:99]))
            words.append(f"{name}={MASK}" if is_secret and equals else word)
            secret = is_secret and not equals
    return quote(" ".join(words), limit)
