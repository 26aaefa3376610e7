"""Secrets are masked, and the surrounding text and its layout are preserved."""

import ast
import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_upkeep.host.secret_detection import find_secrets, mask_secrets

RANDOM_TEXT = "q7Rk2Vb9" + "Lm4Zt8Wc" + "3Hd6Ny1P" + "s5Gf0Jx7" + "Ue2Ba9Ko" + "4Ti6Mw8D"
WEAK_PASSWORD = "tiger" + "42!"
GITHUB_TOKEN = "gh" + "p_" + RANDOM_TEXT[:36]
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
KEY_LINES = [BEGIN, RANDOM_TEXT + "+/" + RANDOM_TEXT[:14], RANDOM_TEXT[::-1] + RANDOM_TEXT[:16], "Zt8W==", END]
KEY = "\n".join(KEY_LINES)

SECRET_CASES = [
    ("pushed with {}.", GITHUB_TOKEN),
    ("id={}", "AK" + "IA" + RANDOM_TEXT[:16].upper()),
    ("key: {}", "sk-" + "ant-api03-" + RANDOM_TEXT),
    ("Incorrect key {} given", "sk-" + RANDOM_TEXT),
    ("{}", "xox" + "b-2201-" + RANDOM_TEXT[:24]),
    ("?key={}&q=1", "AI" + "za" + RANDOM_TEXT[:35]),
    ("identity {}", "AGE-SECRET-" + "KEY-1" + (RANDOM_TEXT * 2)[:58].upper()),
    ("cookie {}", ".".join(["ey" + "J" + RANDOM_TEXT[:17], "ey" + "J" + RANDOM_TEXT, RANDOM_TEXT[:43]])),
    ("postgres://shop:{}@db.internal/shop", "letmein"),
    ("https://hooks.slack" + ".com/services/T01/B02/{}", RANDOM_TEXT[:24]),
    ("DB_PASSWORD = '{}'", WEAK_PASSWORD),
    ('{{"password": "{}"}}', WEAK_PASSWORD),
    ('"{{\\"password\\": \\"{}\\"}}"', WEAK_PASSWORD),
    ("é password: {}\n", WEAK_PASSWORD),
    ("login failed for password={} at noon", "tiger" + "4242"),
    ("export API_KEY={}\n", RANDOM_TEXT[:32]),
    ("client_secret: str = '{}'", RANDOM_TEXT[:20]),
    ("SECRET_KEY = '{}'", "#(" + RANDOM_TEXT[:20] + "&=_" + RANDOM_TEXT[20:] + ")"),
    ("SECRET_KEY={}\n", RANDOM_TEXT[:9] + "&$(=" + RANDOM_TEXT[9:]),
    ("Authorization: Bearer {}", RANDOM_TEXT[:30]),
]
ORDINARY_TEXTS = [
    "password = form.cleaned_data['password1']",
    "login(user, password=password2)",
    "connect(\n    password=options1\n)",
    "password = sha256_digest",
    "password: bytes32",
    "def sign(private_key: ed25519.Ed25519PrivateKey, password: Argon2Hash, secret: X509v3SigningPair2, n):",
    "token = 'identifier'",
    "token_type = 'access_token'",
    "SECRET_KEY = os.environ['SECRET_KEY']",
    "password: ${{ secrets.DB_PASSWORD }}",
    "PASSWORD=$(cat /run/secrets/db1)",
    "password = '%(password)s'",
    "api_key = '<your key>'",
    "private_key = 'keys/server1.pem'",
    "f'https://{user}:{password}@{host}/'",
    "https://user:password@example.org",
    "http://localhost:8000/users/@me",
    "the task-scheduler-for-long-running-background-jobs module",
    f"sha256 = '{RANDOM_TEXT}'",
    f"HEAD = '{BEGIN}'\ncheck_the_header_of_a_private_key(text)\nTAIL = '{END}'",
]


@pytest.mark.parametrize(("template", "value"), SECRET_CASES, ids=[template for template, _ in SECRET_CASES])
def test_only_the_secret_is_masked(template, value):
    assert mask_secrets(template.format(value)) == template.format("X" * len(value))


@pytest.mark.parametrize("text", ORDINARY_TEXTS)
def test_ordinary_text_is_unchanged(text):
    assert mask_secrets(text) == text


@pytest.mark.parametrize("text", ["PASSWORD = 'DB_PASSWORD_2'", "password = 'Mot de passe'"])
def test_plain_literal_is_masked_but_not_reported(text):
    assert mask_secrets(text) != text
    assert find_secrets(text) == []


@pytest.mark.parametrize(
    ("text", "parse"),
    [
        (KEY, str),
        (KEY.removesuffix("Zt8W==\n" + END), str),
        (KEY.replace("\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n", 1), str),
        (json.dumps({"private_key": KEY}), json.loads),
        ("KEY = (\n" + "".join(f'    b"{line}\\n"\n' for line in KEY_LINES) + ")\n", ast.parse),
        ("KEY = " + " + ".join(f"'{line}'" for line in KEY_LINES), ast.parse),
    ],
)
def test_private_key_is_masked_in_any_quoting(text, parse):
    masked = mask_secrets(text)
    assert [secret.kind for secret in find_secrets(text)] == ["private key"]
    assert BEGIN in masked
    assert not any(RANDOM_TEXT[offset : offset + 4] in masked for offset in range(40))
    assert parse(masked)
    assert find_secrets(masked) == []


def test_repeated_secret_is_masked_but_repeated_word_is_not():
    assert RANDOM_TEXT not in mask_secrets(f"token = '{RANDOM_TEXT}'\nlogin('{RANDOM_TEXT}')")
    assert mask_secrets("import redis\n'db://app:" + "redis@cache'") == "import redis\n'db://app:XXXXX@cache'"


FRAGMENTS = [
    *(template.format(value) for template, value in SECRET_CASES),
    *ORDINARY_TEXTS,
    KEY,
    *"\n '\"=:@\\é",
    "password",
    RANDOM_TEXT,
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=8), st.sampled_from(["\n", " ", "', '"]))
def test_masking_preserves_layout_and_is_idempotent(fragments, separator):
    text = separator.join(fragments)
    masked = mask_secrets(text)
    assert all(new == old or (new == "X" and old != "\n") for old, new in zip(text, masked, strict=True))
    assert mask_secrets(masked) == masked
    assert GITHUB_TOKEN not in masked


@pytest.mark.parametrize(
    "unit", ["a", "-sk", "-eyJ", "://a:", "password=", "token ", BEGIN, f"{GITHUB_TOKEN} ", "token=a1B2"]
)
def test_repetitive_text_is_masked_in_linear_time(unit):
    start_time = time.process_time()
    mask_secrets(unit * (400_000 // len(unit)))
    assert time.process_time() - start_time < 2
