"""Finding credentials in text, and masking them.

Every file is scanned, so each search starts from a literal and the patterns are compiled on first use.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from .passwords import Span, find_passwords
from .syntax import TextSyntax

PRIVATE_KEY = "private key"
PASSWORD = "password"
URL_PASSWORD = "password in a URL"
NAMED_KEY = "key or token"
WEB_TOKEN = "JSON web token"
MAX_REPEATED_VALUES = 50  # how many distinct values are also masked at their other occurrences


class Secret(NamedTuple):
    kind: str
    value: str
    offset: int
    is_certain: bool  # False for a probable sample or test value


_TOKENS = {
    "GitHub token": r"gh[pousr]_[A-Za-z0-9]{36,255}|github_pat_\w{60,255}",
    "GitLab token": r"gl(?:pat|rt|dt|ptt)-[\w-]{20,255}",
    "AWS access key": r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])",
    "Google key": r"AIza[\w-]{35}|GOCSPX-[\w-]{28}",
    "Slack token": r"xox[abeprs]-\d[A-Za-z0-9-]{15,255}|xapp-\d-[A-Za-z0-9-]{20,255}",
    "Stripe key": r"[sr]k_live_[A-Za-z0-9]{20,255}",
    "model API key": r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{20,255}|sk-[A-Za-z0-9]{32,255}",
    "Hugging Face token": r"hf_[A-Za-z0-9]{34,40}\b",
    "npm token": r"npm_[A-Za-z0-9]{36}\b",
    "PyPI token": r"pypi-AgE[\w-]{50,1000}",
    "DigitalOcean token": r"do[opr]_v1_[0-9a-f]{64}",
    "SendGrid key": r"SG\.[\w-]{22}\.[\w-]{43}",
    "age identity": r"AGE-SECRET-KEY-1[A-Z0-9]{58}",
    WEB_TOKEN: r"eyJ[\w-]{10,500}+\.eyJ[\w-]{10,8000}+\.[\w-]{20,2000}",
}
_TOKEN = "|".join(f"({pattern})" for pattern in _TOKENS.values())
_TOKEN_START = rb"(?<![A-Za-z0-9])(?:g[hil]|A[KSIG]|GO|x[oa]|[sr]k[_-]|hf_|npm_|pypi-|do._|SG\.|eyJ)"
_SHORTEST_TOKEN = b"a" * 20
# A translation table that maps token characters to "a" and all others to a space.
_TOKEN_BYTES = bytes(ord("a") if re.match(rb"[\w-]", bytes([byte])) else ord(" ") for byte in range(256))

# The separator between the lines of a key: whitespace, and the quotes, escapes and comment markers of source code.
_GAP = r"""(?>(?:\\+[nr]|b?["']|\+\s|[\s,#>*\\]){0,200})"""
_KEY_BODY = (
    rf"(?: BLOCK)?-----(?:{_GAP}[A-Z][\w-]{{3,12}}: [^\n\\]{{0,200}}){{0,5}}{_GAP}"
    rf"((?:[A-Za-z0-9+/]{{20,}}+=*{_GAP})+(?:(?:[A-Za-z0-9+/=]{{1,19}}+{_GAP}){{1,2}}(?=-----END))?)"
)
_URL = rb"""://[^\s/:@"'<>]{0,100}+:([^\s/@"'<>\\`]{1,200}+)@[\w\[$%{]"""
_WEBHOOK = r"(?:hooks\.slack\.com/services/T\w+/B\w+|discord(?:app)?\.com/api/webhooks/\d+)/([\w-]{20,100})"

# These are matched against lower-case text.
_VALUE = (
    rb"""(?:_?(?:key|base|\d{1,2}))?(?:\\?["']\]?)?(?:: ?str)?(?P<operator>[ \t]{0,40}+(?:=>|:=|=|:)[ \t]{0,40}+)"""
    rb"""(?:[bru]?\\?(?P<quote>["'])(?P<quoted>[^\s"'\\]{6,500}+)\\?(?P=quote)"""
    rb"""|(?P<unquoted>[\w+/!@#%^*~.-]{8,500}+={0,2})(?=[\s&;,"'`\\]|\Z))"""
)
_KIND_BY_NAME_PATTERN = {
    rb"p(?:ass(?:word|wd|phrase|(?<=_pass))|wd(?<=_pwd))": PASSWORD,
    rb"cret(?<=secret)": NAMED_KEY,
    rb"ke(?:n(?<=token)|y(?:(?<=apikey)|(?<=api[_-]key)|(?<=access_key)|(?<=accountkey)|(?<=auth_key)|(?<=private_key)"
    rb"|(?<=signing_key)|(?<=encryption_key)|(?<=master_key)))": NAMED_KEY,
}
_ENV_LINE = r"""(?m)^(?:export )?[A-Z_]{0,60}(?:SECRET|SECRET_KEY|PASSWORD)=([^\s"'\\]{12,500}+)$"""
_HEADER = rb"""zation(?<=authorization)["'\]]{0,2} ?[:=,] ?["']?(?:bearer|basic|token) ([\w+/.~-]{12,2000}+=*)"""

_SAMPLE = r"(?i)example|sample|dummy|fake|placeholder|redacted|change.?(me|this|it)|your|xxxx|\*\*\*|\.\.\."
_TEST_VALUE = r"(?i)(.)\1{5}|123456|abcdef|vwxyz|test|insecure"
_TEMPLATE = (
    r"(?i)\$\{|\{\w*\}|\{\{|://|\(\?|^0x|^[~.]*/[a-z]+/|^\$\w+$|\.(txt|pem|key|json|ya?ml|html?|py|cfg|ini|conf)$"
)
_NOT_A_VALUE = r"(?i)^[$%<{\[(~/@:.#^-]|\$\(|%[s(]|^\w+\(.*\)$|^[\w.-]+:[a-z_.]+$|^[a-z]*password\d$"
_PLAIN_NAME = r"[A-Za-z]+\d{0,3}([_./:-]+[A-Za-z]*\d{0,3})+|[A-Z]+\d{0,3}"
# A dereference, a negation or a non-null assertion of a member, or of a name with no digits.
_OPERATOR_EXPRESSION = r"[*!]*[A-Za-z_]\w*(!?\.[A-Za-z_]\w*)+!?|[*!]+[a-z_][A-Za-z_]*|[a-z]*(?i:password|pwd)!"
_CREDENTIAL_IDENTIFIER = (
    r"(?i:pass|secret|token|hash|digest|bytes|field|type|private|signing)|(Key|_key|Str|_str|pwd)\b"
)


@cache
def _compile_bytes_pattern(pattern: bytes) -> re.Pattern[bytes]:
    return re.compile(pattern)


def is_sample(value: str) -> bool:
    """Return whether `value` contains a placeholder marker, such as "example" or "changeme"."""
    return bool(re.search(_SAMPLE, value))


def _is_random(value: str) -> bool:
    """Return whether `value` changes between lower case, upper case and digits more often than an identifier does."""
    length = len(value)
    transition_count = len(re.findall(r"[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])", value))
    if length < 12 or transition_count < max(4, length / 7):
        return False
    digit_run_count = len(re.findall(r"\d+", value))
    return digit_run_count >= 2 or (length >= 20 and transition_count >= length / 4)


def _is_real(value: str) -> bool:
    """Return whether `value` is neither a placeholder nor a typical test value."""
    return not is_sample(value) and not re.search(_TEST_VALUE, value)


def _is_password_like(value: str) -> bool:
    """Return whether `value` mixes letters with digits or symbols, and is not an identifier."""
    has_mixed_characters = re.search(r"[A-Za-z]", value) and re.search(r"[\d!@#$%^&*]", value)
    return bool(has_mixed_characters) and value.isascii() and not re.fullmatch(_PLAIN_NAME, value)


def _find_tokens(text: str, ascii_text: bytes) -> Iterator[Secret]:
    """Yield the tokens with a vendor prefix. Only long runs of token characters are searched."""
    character_classes = ascii_text.translate(_TOKEN_BYTES)
    prefix_pattern = _compile_bytes_pattern(_TOKEN_START)
    run_end = token_end = 0
    while (run_start := character_classes.find(_SHORTEST_TOKEN, run_end)) >= 0:
        run_end = character_classes.find(b" ", run_start)
        if run_end < 0:
            run_end = len(character_classes)
        for prefix in prefix_pattern.finditer(ascii_text, max(run_start - 3, 0), run_end):
            if prefix.start() < token_end:
                continue
            if match := re.compile(_TOKEN, re.ASCII).match(text, prefix.start()):
                kind = list(_TOKENS)[(match.lastindex or 1) - 1]
                token_end = match.end()
                yield Secret(kind, match[0], match.start(), kind != WEB_TOKEN and _is_real(match[0]))


def _find_private_keys(text: str) -> Iterator[Secret]:
    if "PRIVATE KEY" not in text:
        return
    for match in re.finditer(f"PRIVATE KEY{_KEY_BODY}", text):
        if re.search(r"[A-WYZ]", match[1]):  # not already masked
            yield Secret(PRIVATE_KEY, match[1], match.start(1), len(match[1]) >= 60)


def _find_url_secrets(text: str, ascii_text: bytes) -> Iterator[Secret]:
    for match in _compile_bytes_pattern(_URL).finditer(ascii_text):
        value = text[match.start(1) : match.end(1)]
        is_placeholder = re.fullmatch(r"(?i)(my|the|your)?.?(p|pw|pwd|pass|passwd|password|secret|token)", value)
        if not is_placeholder and not re.search(r"^[$%\[(]|[{}]|%[s(]|^\*+$", value):
            yield Secret(URL_PASSWORD, value, match.start(1), _is_random(value) and _is_real(value))
    if b"hooks" in ascii_text:
        for webhook in re.finditer(_WEBHOOK, text):
            yield Secret("webhook address", webhook[1], webhook.start(1), _is_real(webhook[1]))


def _find_assigned_secrets(syntax: TextSyntax, lowercase_text: bytes) -> Iterator[Secret]:
    """Yield the values that are assigned to a credential's name."""
    for name_pattern, kind in _KIND_BY_NAME_PATTERN.items():
        for match in _compile_bytes_pattern(name_pattern + _VALUE).finditer(lowercase_text):
            is_quoted = bool(match["quote"])
            start, end = match.span("quoted" if is_quoted else "unquoted")
            value = syntax.text[start:end]
            is_random = _is_random(value)
            is_long_and_random = is_random and len(value) >= 20
            if re.search(_TEMPLATE, value) or (re.search(_NOT_A_VALUE, value) and not is_long_and_random):
                continue
            if not is_quoted and _may_be_code(syntax, match, value, is_random):
                continue
            is_secret = is_random or (_is_password_like(value) and (kind == PASSWORD or len(value) >= 16))
            if is_secret and (is_quoted or not syntax.is_code(start)):
                yield Secret(kind, value, start, is_random and _is_real(value))


def _find_authorization_headers(text: str, lowercase_text: bytes) -> Iterator[Secret]:
    for match in _compile_bytes_pattern(_HEADER).finditer(lowercase_text):
        value = text[match.start(1) : match.end(1)]
        if _is_random(value) or _is_password_like(value):
            yield Secret(NAMED_KEY, value, match.start(1), _is_random(value) and _is_real(value))


def _find_env_file_secrets(syntax: TextSyntax, ascii_text: bytes) -> Iterator[Secret]:
    """Yield the values of `NAME=value` lines, which are unquoted and may contain any punctuation."""
    if b"SECRET" not in ascii_text and b"PASSWORD=" not in ascii_text:
        return
    for match in re.finditer(_ENV_LINE, syntax.text):
        value, offset = match[1], match.start(1)
        if not _is_random(value) or re.search(rf"{_TEMPLATE}|^[\w.$]+[(\[].*[)\]]$", value):
            continue
        if not syntax.is_code(offset):
            yield Secret(PASSWORD, value, offset, _is_real(value))


def _may_be_code(syntax: TextSyntax, match: re.Match[bytes], value: str, is_random: bool) -> bool:
    """Return whether the unquoted `value` of the assignment `match` could be a variable or an expression."""
    text = syntax.text
    operator = match["operator"]
    if not is_random:
        if syntax.format not in ("config", "shell") and re.fullmatch(_OPERATOR_EXPRESSION, value):
            return True
        ends_statement = operator != b"=" and text[match.end() : match.end() + 1] in (",", ";")
        if syntax.format == "unknown" and ends_statement and re.fullmatch(r"[*!@]*[A-Za-z_][\w.!]*", value):
            return True
    if not re.fullmatch(r"[A-Za-z_][\w.*/+%-]*", value):
        return False
    if re.search(_CREDENTIAL_IDENTIFIER, value):
        return True
    if is_random and len(value) >= 16:
        return bool(re.search(r"^[a-z_]+\d*\.[A-Za-z]|[a-z]{3}_[a-z]{3}.*_[a-z]{3}", value)) and len(value) < 50
    preceding_text = text[max(match.start() - 40, 0) : match.start()]
    is_keyword_argument = operator == b"=" and re.search(r"(\s\s|, |\()[a-z_]*$", preceding_text)
    return bool(operator.startswith(b" ") or is_keyword_argument or "." in value)


def find_secrets(text: str, path: str = "") -> list[Secret]:
    """Return the reportable secrets in `text`, the content of `path`, in order. One nested in another is omitted."""
    syntax = TextSyntax(text, path)
    ascii_text = text.encode("ascii", "replace")  # one byte per character, so offsets equal those in `text`
    lowercase_text = ascii_text.lower()
    candidates = [
        *_find_private_keys(text),
        *_find_tokens(text, ascii_text),
        *_find_url_secrets(text, ascii_text),
        *_find_assigned_secrets(syntax, lowercase_text),
        *_find_authorization_headers(text, lowercase_text),
        *_find_env_file_secrets(syntax, ascii_text),
    ]
    secrets = []
    previous_end = 0
    for secret in sorted(candidates, key=lambda secret: (secret.offset, -len(secret.value))):
        end = secret.offset + len(secret.value)
        is_masked = secret.kind != PRIVATE_KEY and not secret.value.strip("X")
        if end > previous_end and not is_masked:
            secrets.append(secret)
            previous_end = end
    return secrets


def _mask_value(secret: Secret) -> str:
    if secret.kind != PRIVATE_KEY:
        return "X" * len(secret.value)
    return re.sub(r"""(\\+[nr]|(?<![\w+/])b["'])|[A-Za-z0-9/]""", lambda match: match[1] or "X", secret.value)


def mask_secrets(text: str, secrets: list[Secret] | None = None, *, path: str = "") -> str:
    """Overwrite `secrets` with X's, keeping lines, columns and syntax.

    By default these are the reportable secrets and every password literal. `path` selects the syntax of `text`.
    """
    if secrets is None:
        return mask_passwords(mask_secrets(text, find_secrets(text, path)), path)
    pieces, previous_end = [], 0
    for secret in secrets:
        overlap = max(previous_end - secret.offset, 0)
        pieces += [text[previous_end : secret.offset], _mask_value(secret)[overlap:]]
        previous_end = secret.offset + len(secret.value)
    text = "".join([*pieces, text[previous_end:]])
    by_value = {secret.value: secret for secret in secrets if secret.kind != PRIVATE_KEY and _is_distinct(secret)}
    for value, secret in list(by_value.items())[:MAX_REPEATED_VALUES]:
        text = text.replace(value, _mask_value(secret))
    return text


def find_password_spans(text: str, path: str = "") -> list[Span]:
    """Return the disjoint spans of the password literals in `text` that are not masked yet, in order."""
    spans, previous_end = [], 0
    for start, end in sorted(find_passwords(TextSyntax(text, path))):
        start = max(start, previous_end)
        if text[start:end].strip("X") and "PRIVATE KEY" not in text[start:end]:
            spans.append((start, end))
            previous_end = end
    return spans


def mask_passwords(text: str, path: str = "") -> str:
    """Overwrite the password literals in `text`, whether or not they are reportable."""
    line_pattern = re.compile(r"[^\r\n]+")
    lines = (line for span in find_password_spans(text, path) for line in line_pattern.finditer(text, *span))
    return mask_secrets(text, [Secret(PASSWORD, line[0], line.start(), is_certain=False) for line in lines])


def _is_distinct(secret: Secret) -> bool:
    """Return whether any other occurrence of the value must be `secret`, and not a word or an identifier."""
    value = secret.value
    return (
        secret.kind in _TOKENS
        or _is_random(value)
        or (len(value) >= 8 and _is_password_like(value) and not re.search(_CREDENTIAL_IDENTIFIER, value))
    )
