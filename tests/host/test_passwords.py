"""Password literals are masked whatever their characters, and expressions never are."""

import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_upkeep.airlock.sandbox import masked_files
from pytest_upkeep.host.secret_detection import find_secrets, mask_secrets

QUOTED_CONTEXTS = [
    ("app.py", 'DB_PASSWORD = "@@"'),
    ("app.py", "connect(user='a', passwd='@@')"),
    ("app.py", 'PASSWORD_PROD: Final[str] = (\n    "@@"\n)'),
    ("app.py", 'password = os.environ.get("DB_PASSWORD", "@@")'),
    ("app.py", 'run(["tool", "--password", "@@"])'),
    ("app.py", 'if password == "@@":'),
    ("app.py", 'PASSWORD_SMTP = "@@"'),
    ("app.py", 'password = "@@" + "@@"'),
    ("app.py", 'run(["tool", "--password=@@"])'),
    ("app.py", 'get(url, auth=("admin", "@@"))'),
    ("web.config", '<add value="@@" key="SmtpPassword"/>'),
    ("app.plist", "<key>Password</key>\n<string>@@</string>"),
    (".env.example", "DB_PASSWORD=@@\n"),
    ("app.go", 'var dbPass string = "@@"'),
    ("app.go", "password := `@@`"),
    ("app.rs", 'const PASSWORD: &str = "@@";'),
    ("app.c", '#define WIFI_PASSWORD "@@"'),
    ("App.java", 'source.setPassword("@@");'),
    ("app.php", "['password' => '@@']"),
    ("app.json", '{"user":"a","clientSecret":"@@"}'),
    ("task.json", '{"name": "DB_PASSWORD", "value": "@@"}'),
    ("init.sql", "CREATE USER app IDENTIFIED BY '@@';"),
    ("init.sql", "ALTER ROLE app WITH PASSWORD '@@';"),
    ("pom.xml", "<server><password>@@</password></server>"),
    ("pom.xml", "<db.password><![CDATA[@@]]></db.password>"),
    ("server.xml", '<Resource username="a" password="@@"/>'),
    ("web.config", '<add key="SmtpPassword" value="@@"/>'),
    ("beans.xml", '<property name="password">@@</property>'),
    ("App.cs", 'Open("Server=db;User Id=a;Password=@@;Pooling=true");'),
    ("app.yml", "db:\n  password: @@  # rotated\n  port: 1"),
    ("app.yml", "password: |\n  @@\nport: 1"),
    ("pod.yml", "- name: DB_PASSWORD\n  value: @@\n"),
    ("app.ini", "[db]\npassword = @@\n"),
    ("app.properties", "spring.datasource.password=@@\r\n"),
    ("run.sh", "tool --password '@@' --verbose"),
    ("run.sh", "mysql -u root -p'@@' shop"),
    ("run.sh", "curl -u 'admin:@@' https://host/"),
]
UNQUOTED_CONTEXTS = [
    ("run.sh", "PGPASSWORD=@@ psql"),
    ("run.sh", "tool --password @@ --verbose"),
    ("run.sh", "tool --db-password=@@"),
    ("run.sh", "mysqldump -u root \\\n  -p@@ shop"),
    ("run.sh", "curl -s -u admin:@@ https://host/"),
    ("run.sh", "value=${DB_PASSWORD:-@@}"),
    ("app.py", 'url = "postgres://app:@@@db/shop"'),
    ("run.sh", "sshpass -p @@ ssh host"),
    ("run.ps1", "Connect-Server -Password @@"),
    ("Dockerfile", "ENV DB_PASSWORD @@\n"),
    ("redis.conf", "requirepass @@\n"),
    ("app.py", 'os.system("mysql -p@@ shop")'),
    ("app.go", 'dsn := "host=db password=@@ sslmode=disable"'),
    ("App.java", 'connect("jdbc:mysql://db/shop?user=a&password=@@&ssl=true");'),
    ("issue.md", "It fails with\npassword: @@\n"),
    ("", "`tool --password=@@` failed"),
]
EXPRESSIONS = [
    ("user.go", "user.Password = *u.Password"),
    ("user.go", "User{Password: admin1Pw, Secret: *request.Secret}"),
    ("user.ts", "login({ password: form.password!, secret: !isPublic2 })"),
    ("user.ts", 'type = hidden ? "password" : "text"'),
    ("user.rb", "login(password: @password)"),
    ("user.py", "connect(\n    PASSWORD=value,\n    password=other\n)"),
    ("user.py", 'url = "db?password=" + quote(value) + "&ssl=1"'),
    ("user.py", 'value = getpass("Password: ") or read("file")'),
    ("user.py", 'fields = ("user", "password", "email")'),
    ("user.py", 'parser.add_argument("--password", "-p", help="text")'),
    ("user.py", 'run(["tool", "--password", value])'),
    ("user.py", 'password = f"{prefix}-{suffix}"'),
    ("user.py", 'query = "UPDATE users SET password=%s"'),
    ("run.sh", 'PASSWORD="$1"; tool --password "$PASSWORD"; mysql -p shop; mkdir -p build'),
    ("run.sh", 'PASSWORD="$value"; PASSWORD=`cat file`; curl -u "a:$b" host; tool --password $value'),
    ("run.sh", "docker login --password-stdin host"),
    ("app.yml", "password: ${{ secrets.DB }}\nsecret:\n  name: db\npasswd: null"),
    ("reply.json", '{"pass": "p06", "outcome": "clean"}'),
    ("pom.xml", "<password>${env.DB}</password>"),
]


def assert_masked(path, template, value):
    expected = template.replace("@@", "X" * len(value))
    assert mask_secrets(template.replace("@@", value), path=path) == expected


@pytest.mark.parametrize(("path", "template"), QUOTED_CONTEXTS)
def test_delimited_literal_is_masked(path, template):
    for value in ("letmein", "a", "correct horse 9!", "$uperS3cret!", "@dm1n", "pässwört", "$Passw0rd", "1234"):
        assert_masked(path, template, value)


@pytest.mark.parametrize(("path", "template"), UNQUOTED_CONTEXTS)
def test_unquoted_literal_is_masked(path, template):
    for value in ("letmein", "a", "@dm1n!", "1234"):
        assert_masked(path, template, value)


@pytest.mark.parametrize(("path", "text"), EXPRESSIONS)
def test_expression_is_neither_reported_nor_masked(path, text):
    assert find_secrets(text, path) == []
    assert mask_secrets(text, path=path) == text
    assert mask_secrets(text) == text


def test_unquoted_value_is_reported_only_where_it_is_a_literal():
    assignment = "password=" + "tiger" + "4242"
    assert find_secrets(assignment, "app.ini")
    assert find_secrets(f'dsn = "host=db {assignment}"', "app.js")
    assert not find_secrets(assignment, "app.js")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="{<%$"), min_size=1, max_size=30))
def test_any_string_literal_is_masked_and_survives_an_edit(value):
    literal = json.dumps(value)
    original = f"connect(password={literal})\nretries = 1\n".encode()
    masked = masked_files.mask_content(original, "app.py")
    if value.strip(" "):
        assert masked.startswith(b'connect(password="' + b"X" * (len(literal) - 2) + b'")\n')
    edited = masked.replace(b"retries = 1", b"MAX = 2")
    assert masked_files.merge_edit(original, edited, "app.py") == original.replace(b"retries = 1", b"MAX = 2")


def test_edited_line_keeps_its_password():
    original = b'connect(password="let me in")\n'
    edited = masked_files.mask_content(original, "app.py").replace(b")", b", timeout=5)")
    assert masked_files.merge_edit(original, edited, "app.py") == b'connect(password="let me in", timeout=5)\n'


@pytest.mark.parametrize("value", ["ab", "let me in"])
def test_mask_moved_to_another_name_is_rejected(value):
    original = f'connect(password="{value}")\n'.encode()
    edited = masked_files.mask_content(original, "app.py").replace(b"password", b"word")
    with pytest.raises(masked_files.EditMappingError):
        masked_files.merge_edit(original, edited, "app.py")


@pytest.mark.parametrize("path", ["app.js", "app.yml", ""])
@pytest.mark.parametrize("unit", ['password="', "<password>", "mysql ", "--password ", "password: |\n ", "/*pwd=a "])
def test_repetitive_text_is_masked_in_linear_time(unit, path):
    start_time = time.process_time()
    mask_secrets(unit * (100_000 // len(unit)), path=path)
    assert time.process_time() - start_time < 2
