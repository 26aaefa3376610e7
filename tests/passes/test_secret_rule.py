"""The class of a `secret` finding. The values are built at run time, so that this repository contains none."""

import pytest
from rule_cases import run_rule

RANDOM_TEXT = "q7Rk2Vb9" + "Lm4Zt8Wc" + "3Hd6Ny1P" + "s5Gf0Jx7" + "Ue2B"
GITHUB_TOKEN = "gh" + "p_" + RANDOM_TEXT
AWS_KEY_ID = "AK" + "IA" + RANDOM_TEXT[:16].upper()
PRIVATE_KEY = "-----BEGIN PRIVATE" + f" KEY-----\n{RANDOM_TEXT * 2}\n-----END PRIVATE" + " KEY-----\n"
CASES = [
    (["defect"], "tests/fixtures/reply.json", f'{{"auth": "{GITHUB_TOKEN}"}}'),
    (["defect"], "settings.py", f"SECRET_KEY = '{RANDOM_TEXT}'"),
    (["defect"], ".env", f"PASSWORD={RANDOM_TEXT}"),
    (["defect"], "deploy/server.pem", PRIVATE_KEY),
    (["defect"], "deploy/aws.ini", f"id = {AWS_KEY_ID}"),
    (["defect"], "deploy/oauth.env", f"CLIENT_SECRET={RANDOM_TEXT}"),
    (["hardening"], "player.py", f"CLIENT_SECRET = '{RANDOM_TEXT}'"),
    (["hardening"], "maps.js", "load('AI" + f"za{RANDOM_TEXT[:35]}')"),
    (["hardening"], "users.json", '{"password": "tiger' + '42!"}'),
    (["note"], "tests/certs/server.pem", PRIVATE_KEY),
    (["note"], "links.json", f'["https://shop.org/list?token={RANDOM_TEXT}"]'),
    ([], "page.html", f'<img src="https://cdn.shop.org/a.png?AWSAccessKeyId={AWS_KEY_ID}&Expires=1">'),
    ([], "client.js", f'setCookie("csrftoken={RANDOM_TEXT}")'),
    ([], "README.md", "gh" + "p_" + "abcdefghijklmnopqrstuvwxyz0123456789"),
    ([], "app.py", "KEY = 'AK" + "IAIOSFODNN7EXAMPLE'"),
    ([], "config.py", f'"""Set it like this:\n\nSECRET_KEY = {RANDOM_TEXT}\n"""'),
    ([], "tests/test_login.py", f"PASSWORD = '{RANDOM_TEXT}'"),
    ([], ".env.example", f"PASSWORD={RANDOM_TEXT}"),
]


@pytest.mark.parametrize(("expected", "path", "text"), CASES, ids=[path for _, path, _ in CASES])
def test_class_depends_on_value_and_location(repo, expected, path, text):
    repo.write({path: text})
    assert [finding.category for finding in run_rule(repo, "p04/secret")] == expected


def test_random_signing_key_is_reported_once(repo):
    findings = repo.write({"settings.py": f"SECRET_KEY = '{RANDOM_TEXT}'\n"}).compute_findings("p04")
    assert [(finding.rule, finding.severity) for finding in findings] == [("p04/secret", "high")]


def test_replaced_secret_has_another_fingerprint(repo):
    [first] = repo.write({"deploy.env": f"AUTH={GITHUB_TOKEN}\n"}).compute_findings("p04")
    [second] = repo.write({"deploy.env": f"AUTH={GITHUB_TOKEN[:-1]}z\n"}).compute_findings("p04")
    assert first.quote == second.quote == "AUTH=" + "X" * 40
    assert first.fingerprint != second.fingerprint
