"""Credentials and signing keys that are written in the repository."""

import ast
import re
from bisect import bisect_right
from collections.abc import Iterator

from pytest_upkeep.analysis import secret_detection
from pytest_upkeep.analysis.python.ast_helpers import get_unqualified_name, is_constant
from pytest_upkeep.analysis.python.control_flow import get_enclosing_conditions
from pytest_upkeep.analysis.python.dataflow import get_assigned_name, get_module_scope, resolve_values
from pytest_upkeep.analysis.secret_detection import NAMED_KEY, PASSWORD, PRIVATE_KEY, URL_PASSWORD, WEB_TOKEN, Secret
from pytest_upkeep.api import Category, Hit, Hits, Python, Severity, Source, compute_digest
from pytest_upkeep.sources.python import get_argument, get_string_value

from .definition import NON_TEST_ROLES, PASS

_GENERIC_KINDS = (PASSWORD, URL_PASSWORD, NAMED_KEY, WEB_TOKEN)  # those without a vendor's prefix
_NON_PRODUCTION_PATH = (
    r"(?i)example|sample|template|\.dist$|(^|/)(docs?|demos?|dev|e2e|ci|mocks?)/"
    r"|test|compose|codecov|tox\.ini|\.github/"
)
_SIGNING_KEY_NAME = r"(?i)(\w+_)?(jwt|session|cookie)_(secret|secret_key|signing_key)|((app|flask|django)_)?secret_key"
_OAUTH_CLIENT_NAME = r"(?i)(client|consumer)[_-]?secret\W{1,6}$"
_DEVELOPMENT_NAME = r"(?i)(\b|_)(dev|develop|development|local|ci|debug)(\b|_|config|settings)|test"


def _is_in_docstring(source: Source, line: int) -> bool:
    statements = source.nodes(ast.Expr) if isinstance(source, Python) and not source.parse_error else []
    preceding = statements[: bisect_right(statements, line, key=lambda statement: statement.lineno)][-1:]
    return any(get_string_value(statement.value) and line <= (statement.end_lineno or 0) for statement in preceding)


def _is_non_production(source: Source) -> bool:
    is_prose = source.language in ("markdown", "rst", "translation")
    return source.role != "main" or is_prose or bool(re.search(_NON_PRODUCTION_PATH, source.path))


def _classify_secret(source: Source, secret: Secret) -> Category | None:
    """Return the class of the finding for `secret`, or None if it is a sample."""
    is_non_production = _is_non_production(source)
    if secret.kind == PRIVATE_KEY:
        if not secret.is_certain:
            return None
        return "note" if is_non_production else "defect"
    if secret_detection.is_sample(secret.value):
        return None
    preceding_text = source.text[max(secret.offset - 300, 0) : secret.offset].rpartition("\n")[2]
    is_in_url = re.search(r"//\S*[?&;][\w.-]+=$", preceding_text)
    if secret.kind not in _GENERIC_KINDS:
        if not secret.is_certain:
            return None if is_non_production else "hardening"
        if secret.kind == "AWS access key" and is_in_url:
            return None  # a presigned URL has the key's id, but not its secret
        if secret.kind == "AWS access key" and source.role == "fixture":
            return "hardening"  # recorded pages and responses contain other accounts' ids
        is_client_key = secret.value.startswith("AIza")  # these are made to be embedded in pages and applications
        return "hardening" if is_client_key else "defect"
    line = source.get_line_number(secret.offset)
    is_sample_line = re.search(r"(?i)>>>|e\.g\.|example|localhost|127\.0\.0\.1|public", source.lines[line - 1][:500])
    is_nonce = re.search(r"(?i)([cx]srf|page|next|continuation|verification)[_-]?token\W{1,6}$", preceding_text)
    if is_non_production or is_sample_line or is_nonce or _is_in_docstring(source, line):
        return None
    if is_in_url:
        return "note"  # a link that was made to be shared
    if secret.is_certain:
        # An installed application has to ship its OAuth client credentials (RFC 8252, section 8.5).
        return "hardening" if source.is_code and re.search(_OAUTH_CLIENT_NAME, preceding_text) else "defect"
    return "hardening" if secret.kind == PASSWORD else "note"


@PASS.rule(
    Source,
    name="secret",
    severity="high",
    roles="main test example fixture",
    cwe=798,
    aliases="S105 S106 S107 B105 B106 B107",
    why="Anyone who can read the repository, now or later, can use the credential.",
    remedy="Revoke it, since it stays in the history. Then read it from the environment or a secret store.",
    bad="token: gh" + "p_" + "q7Rk2" * 7 + "w\n",
    good="token: gh" + "p_" + "x" * 36 + "\n",
)
def check_secret(source: Source) -> Hits:
    """A file has a token with a vendor's prefix; or, outside tests, examples and documentation, a private key or a
    random value under a credential's name. Placeholders are ignored. A password that is not random, a Google API
    key, an OAuth client secret in code, and an AWS key id in a fixture are hardening findings."""
    for secret in source.secrets:
        line = source.get_line_number(secret.offset)
        category = _classify_secret(source, secret)
        if category and not re.search("allowlist secret|gitleaks:allow", source.lines[line - 1][-200:]):
            # The masked line is the same for any value, so the digest keeps an accepted fake from covering a real one.
            key = compute_digest(secret.value)[:8]
            severity: Severity = "high" if category == "defect" else "medium"
            yield Hit(line, f"This looks like a real {secret.kind}", severity=severity, key=key, category=category)


def _iter_signing_keys(source: Python) -> Iterator[ast.expr | None]:
    """Yield the expressions that a JWT library or a web framework uses as a signing key."""
    for call in source.calls("jwt.encode", "jwt.decode", "jose.jwt.encode", "jose.jwt.decode"):
        yield get_argument(call, "key", 1)
    for call in source.find_calls_by_name("URLSafeSerializer", "URLSafeTimedSerializer", "TimestampSigner", "Signer"):
        yield get_argument(call, "secret_key", 0)
    for keyword in source.nodes(ast.keyword):
        call_node = source.parent(keyword)
        is_configuration = get_unqualified_name(call_node) in ("add_middleware", "Middleware", "SessionMiddleware")
        if _is_signing_key_name(keyword.arg or "") or (keyword.arg == "secret_key" and is_configuration):
            yield keyword.value
    statements: list[ast.Assign | ast.AnnAssign] = [*source.nodes(ast.Assign), *source.nodes(ast.AnnAssign)]
    for statement in statements:
        target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
        name = get_string_value(target.slice) if isinstance(target, ast.Subscript) else get_unqualified_name(target)
        is_application_key = isinstance(target, ast.Attribute) and source.dotted(target) != "self.secret_key"
        if isinstance(target, ast.Name) and source.get_enclosing_function(target):
            continue  # a local variable is not a setting
        if _is_signing_key_name(name or "") or (name == "secret_key" and is_application_key and source.has("lask")):
            yield statement.value


def _is_signing_key_name(name: str) -> bool:
    return name != "secret_key" and bool(re.fullmatch(_SIGNING_KEY_NAME, name))  # storage clients have one too


def _iter_literals(source: Python, node: ast.expr | None) -> Iterator[ast.Constant]:
    """Yield the text literals that `node` may evaluate to, including the default of an environment variable."""
    for value in resolve_values(source, node):
        literal: ast.expr | None = value
        if isinstance(value, ast.Call) and get_unqualified_name(value) in ("getenv", "get", "env", "config", "str"):
            literal = get_argument(value, "default", 1)
        if (
            isinstance(literal, ast.Constant)
            and isinstance(literal.value, str | bytes)
            and literal.value
            and not _is_own_name(source, literal)
        ):
            yield literal


def _is_own_name(source: Python, literal: ast.Constant) -> bool:
    """Return whether `literal` is the name that it is assigned to, as in an enumeration of settings."""
    return get_assigned_name(source, literal).lower() == str(literal.value).lower()


@PASS.rule(
    Python,
    name="hard-coded-signing-key",
    severity="high",
    roles=NON_TEST_ROLES,
    cwe=321,
    aliases="S105 B105",
    why="Anyone who reads or guesses the key can forge a session or a token for any user.",
    remedy="Read the key from the environment with no default, so that the program fails without it.",
    bad="import os\nJWT_SECRET = os.environ.get('JWT_SECRET', 'change-me')\n",
    good="import os\nJWT_SECRET = os.environ['JWT_SECRET']\n",
)
def check_hard_coded_signing_key(source: Python) -> Hits:
    """A literal is the value or the default of a session or JWT key: `SECRET_KEY`, `app.secret_key`, `JWT_SECRET`,
    or the key argument of PyJWT, itsdangerous or `SessionMiddleware`. It is a hardening finding in examples, in
    development or test settings, and under a condition."""
    if not source.has("SECRET", "secret", "jwt", "SIGNING_KEY", "itsdangerous"):
        return
    defect_secrets = [secret for secret in source.secrets if _classify_secret(source, secret) == "defect"]
    reported_lines = {source.get_line_number(secret.offset) for secret in defect_secrets}
    has_debug_setting = any(is_constant(value, True) for value in get_module_scope(source).get_assigned_values("DEBUG"))
    for literal in {*_iter_literals(source, key) for key in _iter_signing_keys(source)}:
        if literal.lineno in reported_lines:
            continue
        class_names = [outer.name for outer in source.iter_ancestors(literal) if isinstance(outer, ast.ClassDef)]
        is_development = has_debug_setting or re.search(_DEVELOPMENT_NAME, " ".join([source.path, *class_names]))
        message = "A literal in the source code is used as a signing key"
        is_argument = get_unqualified_name(source.parent(literal)) in ("encode", "decode")
        is_conditional = not is_argument and get_enclosing_conditions(source, literal)
        if is_development or is_conditional or _is_non_production(source):
            yield Hit(literal, message, severity="medium", category="hardening")
        else:
            yield Hit(literal, message)
