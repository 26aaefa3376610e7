"""Literals that are passwords because of their context, whatever their characters.

They are masked but not reported: many are test values. Each search starts from a keyword and has a bounded length.
"""

import re
from collections.abc import Iterator

from .syntax import TextSyntax

Span = tuple[int, int]

MAX_LOOKBEHIND = 300

# The patterns up to `_REFERENCE` are matched against lower-case text.
_KEYWORD = r"pass(?:word|wd|phrase|code)?|pwd?|secret|token|key|identified by"
_NAME = (
    r"(?:pass(?:word|wd|phrase|code)|secret(?:[_.-]?(?:access[_-]?)?key(?:_base)?)?|api[_.-]?key"
    r"|(?:api|auth|access|refresh)[_.-]?token|(?:\b|_|db|root|admin|user|ssh|store|key|require)(?:pass|pwd?))"
)
_QUALIFIER = (
    r"(?:[_.-]?(?:\d{1,2}|prod(?:uction)?|dev|test|staging|live|local|admin|root|db|default|old|new|confirm(?:ation)?"
    r"|value|plain(?:text)?|str(?:ing)?|(?:access[_-]?)?key(?:_base)?)){0,2}(?![\w-])"
)
# Any suffix of an upper-case name, as in `PASSWORD_SMTP`, unless it names a property of the password.
_CONSTANT_QUALIFIER = (
    r"(?<=PASSWORD)_(?!FILE|PATH|FIELD|LABEL|URL|ENV|VAR|NAME|PROMPT|RE|PATTERN|LEN|MIN|MAX|HASHER|PREFIX|SUFFIX|CHAR"
    r"|HELP|HINT|TYPE|POLICY|ERROR|MESSAGE|PARAM|HEADER|CHANGE)[A-Z\d]{1,30}(?![\w-])"
)
_TYPE = r"(?:[ \t]*:[ \t]*[\w&'.\[\]|? ]{1,40}?|[ \t]+(?:as )?string|\[\d*\])"
_OPERATOR = (
    rf"""(?P<key_quote>\\?["']\]?)?(?:{_TYPE}(?=[ \t]{{0,40}}=[^=>]))?"""
    r"(?P<operator>[ \t]{0,80}+(?:=>|[:?!]?={1,3}|\|\|=|<-|:(?!:))[ \t]{0,80}+)"
)
_LITERAL_PREFIX = r"""(?:\(?\s{0,80}+(?:\[\]byte\(|secretstr\()?(?:[bru@ln]|rb|br|f)?(?=\\?["'`]))?"""
_PAIRED_VALUE = r"""["']?,?(?:\s{1,80}|[^<>\n]{0,100}?\s)?["']?(?:value|default)["']?[ \t]?[:=][ \t]*+"""
_PAIRED_KEY = r"""(?<![\w-])(?:name|key)["']?[ \t]?[:=][ \t]*["']?[\w.:-]*$"""
_ELEMENT_TEXT = r"""["']?(?:\s[^<>]{0,200})?>\s{0,80}+(?:<value>)?(?:<!\[cdata\[(.{1,500}?)\]\]>|([^<\n]{1,500}+))"""
_ACCESSOR = r"""(?:env\w*(?:\.get|\.fetch)?|property|setdefault|\.put|\.set|define|config)\(\s*["'][\w.-]*$"""
_CONNECTION = (
    r"(?:[?&]|\b(?:host|server|user|user id|username|uid|dbname|database|source|port)=[^=\n]*(?:; ?|[^,] ))\w*$"
)
_CONDITIONAL = r"""\? ?["'][^"']*$"""  # as in `hidden ? "password" : "text"`
_PASS_ID_FIELD = r'pass": ?"p\d\d["-]'  # in the reply schema of a review, and in JSON reports
_COMMAND = r"mysql|mariadb|sshpass|curl|redis-cli|docker login|podman login|mongo|sqlcmd|ldap|zip|openssl"
_NEXT_WORD = r"""(?:[ \t]+|["'], ?(?=["']))"""
_OPTIONS = {
    "mysql": r"-p(?=\S)",
    "mariadb": r"-p(?=\S)",
    "sshpass": rf"-p{_NEXT_WORD}?",
    "curl": rf"""(?:-[A-Za-z]{{0,4}}[uU]{_NEXT_WORD}?|--(?:proxy-)?user(?:=|{_NEXT_WORD}))["']?[^\s:"']{{0,100}}:""",
    "redis-cli": rf"-a{_NEXT_WORD}",
    "docker login": rf"-p{_NEXT_WORD}",
    "podman login": rf"-p{_NEXT_WORD}",
    "mongo": rf"-p{_NEXT_WORD}",
    "sqlcmd": rf"-P{_NEXT_WORD}",
    "ldap": rf"-w{_NEXT_WORD}",
    "zip": rf"-P{_NEXT_WORD}",
    "openssl": r"pass:",
}

# Group 1 is the password. The first literal of each pattern keeps its search fast.
_STRUCTURES = (
    r"""://[^\s/:@"'<>]{0,100}+:([^\s/"'<>`]{1,200})@[\w\[$%{]""",
    r"""auth(?:=|entication)?\(["'][^"'\n]{0,100}["'], ?["']([^"'\n]{1,200})["']\)""",
    rf"""value="([^"\n]{{1,500}}+)"\s{{1,80}}(?:key|name)="[\w.:-]{{0,80}}?{_NAME}\"""",
    rf"<key>[\w.-]{{0,80}}?{_NAME}</key>\s{{0,80}}<string>([^<\n]{{1,500}})",
    rf"\$\{{\w{{0,80}}?{_NAME}:[-=]?(?![-=?+$])([^}}\n]{{1,500}})\}}",
)

# A value that is substituted at run time, or that names the value for a reader.
_REFERENCE = (
    r"\$?\{\{.*\}\}|\{%.*%\}|[$#]\{.*\}|\$\(.*\)|<%.*%>|<[\w -]+>|%(\(\w+\))?[svqr]|%\w+%"
    r"|\{(\d?|[\w.]*(?i:pass|pw|secret|token|key)[A-Za-z_]*)\}"
    r"|\$(\d|[A-Z]+_[A-Z_\d]+|[A-Za-z_]*(?i:pass|pw|secret|token|key)[A-Za-z_]*)"
)
_NOT_A_LITERAL = r"(?i)null|none|nil|true|false|yes|no|~|\?|[|>][+-]?|\[.*|\{.*|\\"
_QUOTED = r'''(?x)
    """(?s:(.{0,500}?))""" | \'\'\'(?s:(.{0,500}?))\'\'\' | \\"((?:(?!\\")[^\n]){0,500}+)\\"
    | "((?:[^"\\\n]|\\.){0,500}+)" | '((?:[^'\\\n]|\\.|\'\'){0,500}+)' | `([^`\n]{0,500}+)`
    | "([^"\n]{1,500}+)" | '([^'\n]{1,500}+)'
'''
_WORD = r"""(?:[^\s"'`;\\]|\\[^nrt"'\n]){1,500}+"""
_REST_OF_LINE = r"(?:[^\s]|[ \t]++(?![#\r\n]|\Z)){1,500}+"
_QUERY_PARAMETER = r"(?i)[:@][a-z_]*(pass|pw|secret|token|key)[a-z_]*"


def find_passwords(syntax: TextSyntax) -> Iterator[Span]:
    """Yield the span of each password literal in `syntax.text`, without its quotes. Spans may overlap."""
    scanner = _PasswordScanner(syntax)
    for start, end in (*scanner.find_named_values(), *scanner.find_option_values(), *scanner.find_structures()):
        value = syntax.text[start:end]
        if value.strip() and not re.fullmatch(_REFERENCE, value.strip()):
            yield start, end


class _PasswordScanner:
    def __init__(self, syntax: TextSyntax) -> None:
        self._syntax = syntax
        self._text = syntax.text
        self._may_be_shell = syntax.format in ("shell", "unknown")
        self._lowered = syntax.text.encode("ascii", "replace").lower().decode()  # the same offsets as the text

    def find_named_values(self) -> Iterator[Span]:
        qualifier = re.compile(_QUALIFIER)
        for keyword in re.finditer(_KEYWORD, self._lowered):
            name_end = qualifier.match(self._lowered, keyword.end())
            name_end = name_end or re.compile(_CONSTANT_QUALIFIER).match(self._text, keyword.end())
            if name_end and self._is_password_name(keyword):
                yield from self._find_value(keyword, name_end.end())

    def find_structures(self) -> Iterator[Span]:
        """Find the passwords in URLs, basic-auth pairs, XML pairs and the defaults of variables."""
        for pattern in _STRUCTURES:
            for match in re.finditer(pattern, self._lowered):
                if not re.fullmatch(r"password|\*+|.*[{}].*", match[1]):
                    yield match.span(1)

    def find_option_values(self) -> Iterator[Span]:
        """Find the passwords of short options, whose meaning depends on the command."""
        for command in re.finditer(_COMMAND, self._text):
            arguments = rf"""[\w-]{{0,20}}+(?:[^\n|;&]|\\\r?\n){{0,300}}?[\s"'](?:{_OPTIONS[command[0]]})"""
            option = re.compile(arguments).match(self._text, command.end())
            if option and not re.match(r"\w", self._text[command.start() - 1 : command.start()].strip("n")):
                yield from self._read_option_value(option)

    def _read_option_value(self, option: re.Match[str]) -> list[Span]:
        quoted_user = re.search(r"""(["'])[^\s:"']*:$""", option[0])  # as in `curl -u 'user:pass word'`
        if not quoted_user:
            return self._read_argument(option.end())
        spans = self._read_quoted(option.start() + quoted_user.start(), is_opening_quote=True)
        is_variable = quoted_user[1] == '"' and self._match(r"\$", option.end())
        return [] if is_variable else [(option.end(), end) for _, end in spans]

    def _is_password_name(self, keyword: re.Match[str]) -> bool:
        if keyword[0] == "identified by":
            return True
        start, end = keyword.span()
        if self._match(_PASS_ID_FIELD, start):
            return False
        is_camel_case = self._text[start - 1 : start + 1][:1].islower() and self._text[start] == "P"
        return is_camel_case or bool(re.compile(f"{_NAME}$").search(self._lowered, max(start - 20, 0), end))

    def _get_line_prefix(self, offset: int) -> str:
        return self._lowered[max(offset - MAX_LOOKBEHIND, 0) : offset].rpartition("\n")[2]

    def _match(self, pattern: str, offset: int) -> re.Match[str] | None:
        return re.compile(pattern).match(self._lowered, offset)

    def _find_value(self, keyword: re.Match[str], name_end: int) -> Iterator[Span]:
        prefix = self._get_line_prefix(keyword.start())
        qualifier_start = len(prefix.rstrip("abcdefghijklmnopqrstuvwxyz0123456789_.:-"))
        before_name, name = prefix[:qualifier_start], prefix[qualifier_start:] + keyword[0]
        is_paired = bool(re.search(_PAIRED_KEY, prefix[-80:]))
        if name.startswith("-") and (separator := self._match(f"=|{_NEXT_WORD}(?![-<>|&])", name_end)):
            if separator[0] == "=" and re.search(r"""[\[,] ?["']$""", before_name[-3:]):  # one item of a list
                yield from self._read_unquoted(rf"[^{before_name[-1]}\n]{{1,500}}+", separator.end())
            elif self._text.startswith(" -Password ", keyword.start() - 2):  # a PowerShell parameter, in code
                yield from self._read_quoted(separator.end()) or self._read_unquoted(
                    r"[^\s$(]\S{0,500}", separator.end()
                )
            elif self._takes_password(name, separator):
                yield from self._read_argument(separator.end())
        elif is_paired and (value := self._match(_PAIRED_VALUE, name_end)):
            yield from self._read_quoted(value.end()) or self._read_config_value(value.end())
        elif (is_paired or before_name.endswith("<")) and (element := self._match(_ELEMENT_TEXT, name_end)):
            if self._match(r"\s{0,80}</", element.end()):
                yield element.span(1 if element[1] else 2)
        elif operator := self._match(_OPERATOR, name_end):
            if not re.search(_CONDITIONAL, prefix[-80:]) or not operator["key_quote"]:
                yield from self._read_assigned_value(operator, prefix, keyword.start())
        elif re.search(_ACCESSOR, prefix[-80:]):
            if separator := self._match(r"""["'](?:, ?(?:default=)?|\) (?:or|\|\||\?\?) )""", name_end):
                yield from self._read_quoted(separator.end())
        elif re.search(r"(?:set|with)_?\w*$|^\.$", name.removesuffix(keyword[0])) and self._match(r"\(", name_end):
            yield from self._read_quoted(name_end + 1)
        elif separator := self._match(r"[ \t]{1,80}+", name_end):
            yield from self._read_directive_value(separator.end(), before_name, keyword)

    def _takes_password(self, option: str, separator: re.Match[str]) -> bool:
        """Return False for a switch, and for an option that is only declared or mentioned."""
        if re.search(r"-(?:no|ask|prompt|show|use|with|skip)-", option):
            return False
        if self._syntax.is_code(separator.start()):  # a subtraction
            return False
        return not self._match(r"""["']-|(?:and|or|is|to|option|flag|argument|password)\s""", separator.end())

    def _read_assigned_value(self, operator: re.Match[str], prefix: str, name_offset: int) -> list[Span]:
        start = operator.end()
        literal_prefix = self._match(_LITERAL_PREFIX, start)
        quote_offset = literal_prefix.end() if literal_prefix else start
        crosses_line = "\n" in self._text[start:quote_offset]
        if crosses_line and ":" in operator["operator"]:  # the next line is a block or another key
            return []
        if self._match(r"""\\?["'`]""", quote_offset):
            spans = self._read_quoted(quote_offset, is_opening_quote=bool(operator["key_quote"]))
            return spans + self._read_continuations(spans[0][1] + 1, is_multiline=crosses_line) if spans else []
        is_unspaced = operator["operator"] == "=" and operator.start("operator") == operator.start()
        if self._syntax.format == "config" and re.fullmatch(r"""[\s#;-]*["']?[\w.:/-]*""", prefix):
            return self._read_config_value(start)
        if self._syntax.format == "config" and re.search(r"[{,] ?\w*$", prefix[-80:]):
            return self._read_unquoted(r"[^\n,}]{1,500}(?<! )", start)
        if self._syntax.format == "prose" and ":" in operator["operator"] and not re.search(r"[`<{]", prefix):
            return self._read_unquoted(r"(?![\w.]+[(\[])\S{1,500}+(?<![,;.])(?=[ \t\r]*(?:\n|\Z))", start)
        if not is_unspaced or self._syntax.is_code(name_offset):
            return []
        if re.search(_CONNECTION, prefix[-120:]):
            return self._read_connection_value(start, prefix)
        if self._syntax.format in ("shell", "config"):
            return self._read_unquoted(_WORD, start)
        is_keyword_argument = re.search(r"(?:[(.]|, |^(?:\d+\| |[+-])?\s+)\w*$", prefix[-80:])
        is_upper_case = self._text[name_offset : operator.start()].isupper()
        if is_keyword_argument or (self._syntax.format == "unknown" and not is_upper_case):
            return []
        return self._read_unquoted(rf"(?![\w.]+[(\[]){_WORD}(?<![,)])", start)

    def _read_continuations(self, offset: int, *, is_multiline: bool) -> list[Span]:
        """Read the literals that are concatenated to the one that ends at `offset`."""
        gap = r"\s{0,80}+" if is_multiline else " ?"
        pattern = re.compile(rf"""{gap}(?:\+ ?)?(["'])([^"'\n]{{1,500}}+)\1""")
        spans = []
        while self._syntax.is_code(offset) and (match := pattern.match(self._text, offset)):
            spans.append(match.span(2))
            offset = match.end()
        return spans

    def _read_connection_value(self, start: int, prefix: str) -> list[Span]:
        if re.search(r"[?&]\w*$", prefix[-80:]):
            return self._read_unquoted(r"""[^\s"'`&<\\)]{1,500}+""", start)
        if re.search(r"; ?\w*$", prefix[-80:]):
            return self._read_unquoted(r"""[^\r\n"'`;<\\]{1,500}+""", start)
        return self._read_unquoted(_WORD, start)

    def _read_directive_value(self, start: int, before_name: str, keyword: re.Match[str]) -> list[Span]:
        """Read a value with no operator: `#define`, SQL, a Dockerfile's `ENV`, or a directive of a config file."""
        starts_line = not before_name.strip()
        is_sql = keyword[0] == "identified by" or re.search(r"\b(?:user|role|with|login) ", before_name)
        quoted = self._read_quoted(start)
        if quoted and (is_sql or starts_line or before_name.endswith("#define ")):
            return quoted
        if self._syntax.format == "shell" and before_name == "env ":
            return quoted or self._read_unquoted(_REST_OF_LINE, start)
        if self._syntax.format == "config" and starts_line:
            return self._read_unquoted(r"\S{1,500}+(?=[ \t\r]*(?:\n|\Z))", start)
        return []

    def _read_config_value(self, start: int) -> list[Span]:
        if self._syntax.format != "config":
            return []
        if block := self._match(r"[|>][+-]?\r?\n([ \t]{1,80}+)[^\n]*+(?:\n\1[^\n]*+){0,50}", start):
            lines = re.compile(r"\S[^\r\n]*").finditer(self._text, block.end(1), block.end())
            return [line.span() for line in lines]
        if self._match(r"\*[a-z_-]+\s|![a-z]+ ", start):  # a YAML alias or tag
            return []
        anchor = self._match(r"&[\w-]+ +|!!str +", start)
        start = anchor.end() if anchor else start
        return self._read_quoted(start) or self._read_unquoted(_REST_OF_LINE, start)

    def _read_argument(self, start: int) -> list[Span]:
        if self._match(r"""\\?["']""", start):
            return self._read_quoted(start)
        if self._syntax.is_code(start):
            return []
        return self._read_unquoted(_WORD, start)

    def _read_unquoted(self, pattern: str, start: int) -> list[Span]:
        match = re.compile(pattern).match(self._text, start)
        if not match or re.fullmatch(_NOT_A_LITERAL, match[0]) or re.match(r"\$[({]|%\(|<[%?]", match[0]):
            return []
        if self._may_be_shell and re.fullmatch(r"\$\w+", match[0]):
            return []
        if self._syntax.format != "config" and re.fullmatch(_QUERY_PARAMETER, match[0]):
            return []
        return [match.span()]

    def _read_quoted(self, start: int, *, is_opening_quote: bool = False) -> list[Span]:
        """Read the string that opens at `start`. In `"password=" + value + "&"` that quote closes one instead."""
        match = re.compile(_QUOTED).match(self._text, start)
        if not match or (not is_opening_quote and self._closes_string(start)):
            return []
        span = match.span(match.lastindex or 0)
        value = self._text[span[0] : span[1]]
        is_interpolated = self._lowered[start - 1 : start] == "f" and "{" in value
        if self._may_be_shell and match[0][0] != "'":
            is_interpolated |= match[0][0] == "`" or bool(re.match(r"\$[({]|\$\w+$", value))
        return [] if is_interpolated or re.fullmatch(r"""["'] ?[+.] ?[$\w.]+ ?[+.] ?["']""", value) else [span]

    def _closes_string(self, offset: int) -> bool:
        quote = self._text[offset]
        prefix = re.sub(r"\\.|(?<=[a-z]{2})'(?=[a-z])|\"{3}|'{3}", "", self._get_line_prefix(offset))
        return quote != "\\" and prefix.count(quote) % 2 == 1
