"""Fake secrets are built from parts, so that secret scanners do not trip on this file."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stallwatch.client.redact import Redactor, without_digests

A, B = Redactor(b""), Redactor(b"b" * 200)
quick = settings(derandomize=True, max_examples=300, deadline=None, database=None)


def noise(length):
    return ("q7Zx3KfW9b" * 20)[:length]


PASSWORD = "hunter2" + "hunter2"
# These are found even when glued to the end of a word.
DISTINCT = [
    "sk-ant-" + "api03-" + noise(95),
    "sk-proj-" + noise(9) + "_-" + noise(90),
    "ghp_" + noise(36),
    "github_pat_" + noise(22) + "_" + noise(59),
    "glpat-" + noise(27) + ".01" + noise(7),
    "xoxb-" + "1234567890-" * 2 + noise(24),
    "sk_live_" + noise(24),
    "pypi-" + "AgEIcHlwaS5vcmc" + noise(60),
    "SG." + noise(22) + "." + noise(43),
    "dop_v1_" + "0f" * 32,
    "dckr_pat_" + noise(27),
]
TOKENS = [
    *DISTINCT,
    "sk-" + noise(48),
    "sk-or-" + "v1-" + "0f" * 32,
    "AKIA" + noise(16).upper(),
    "AIza" + noise(35),
    "hf_" + noise(34),
    "npm_" + noise(36),
    "eyJ" + noise(17) + ".eyJ" + noise(40) + "." + noise(43),
]
LABELLED = [
    "DB_PASSWORD=@@ ./serve",
    "export GITHUB_TOKEN='@@'",
    "aws_secret_access_key = @@",
    "db:\n  password: @@\n  port: 5432",
    '{"api_key": "@@", "model": "small"}',
    r'"{\"clientSecret\":\"@@\"}"',
    r"HOST=db\nDB_PASS=@@\nPORT=1",
    'password = """@@"""',
    'SECRET_KEY: str = b"@@"',
    'os.environ["API_KEY"] = "@@"',
    "connect(password=@@)",
    "Server=db;Password=@@;Database=app",
    "/items?page_token=abc123def&access_token=@@&n=1",
    "//registry.example/:_authToken=@@",
    "login --password @@ --verbose",
    "login --token=@@",
    "-H 'Authorization: Bearer @@'",
    "Authorization: Basic @@",
    '-H "X-Api-Key: @@"',
    "postgres://app:@@@db:5432/app",
    "redis://:@@@cache",
    "curl -s \\\n  -u admin:@@ example.test",
    "İİİ → password: @@",
    "docker login -u app -p @@ registry.example",
    "sshpass -p '@@' ssh db",
    "mysql -u root -p@@ shop",
    "mysqldump -P3306 -p'@@' --user=app shop",
    "mariadb-admin -uroot -p@@ ping",
    "env:\n  - name: DB_PASSWORD\n    value: @@\n",
    '[{"name": "API_KEY", "value": "@@"}]',
]
ORDINARY = [
    "token = get_token()",
    "password: str",
    "password: SecretStr | None = None",
    'api_key=os.environ["X"]',
    'API_KEY=os.environ["X"]',
    "TOKEN=$TOKEN",
    'TOKEN="$(cat file)"',
    "token: ${{ secrets.GITHUB_TOKEN }}",
    "id-token: write",
    'Token: "#cccccc", upgrade_token="upgrades"',
    "connect(password=password, token=self.token2)",
    "connect(\n    password=password\n)",
    "if token == other123:",
    'input("Password: ") or fail("no")',
    'print("secret: "+value)',
    '"password": "Enter your password"',
    'API_KEY_VARIABLE = TOKEN = "GITHUB_TOKEN"',
    "PWD=/home/app PRIVATE_KEY=/etc/app/id.pem",
    "max_tokens=100000 next_token=abc123def456",
    "usage: login --token TOKEN, or the --password option",
    "Authorization: Bearer $TOKEN",
    'f"Bearer {token}" is the bearer authentication-scheme',
    "https://example.test:8080/a@b ssh://git@example.test postgres://app:${PASSWORD}@db",
    "docker run -u 1000:1000 image",
    "docker login -u app -p $PASSWORD && docker run -p 8080:8080 image",
    "mysql -u root -p shop; mysql -uroot -P3306 -p$PASSWORD; find /var/lib/mysql -user mysql -print",
    "docker run --name mysql -u 999 -p3306:3306 mysql",
    "PARTITION_KEY=customer_id_2 CACHE_KEY=build-linux-x86-64-py3-11",
    'sig = inspect.signature(handler); "auth": "oauth2"',
    "the token tests/unit/test_base64_2x.py checks, and the password field",
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "123e4567-e89b-12d3-a456-426614174000",
    "task-" + noise(40) + " disk-usage-report-for-the-whole-cluster task-proj-a-long-name-of-a-branch-in-lower-case",
    "toolu_01" + noise(22) + " call_" + noise(24),
    'if line == "-----BEGIN ' + 'PRIVATE KEY-----":\n    return parse(line)',
    "-----BEGIN CERTIFICATE-----\n" + noise(64),
]
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))
PEM = [BEGIN, noise(64), "+/" + noise(62), "12" + noise(62), noise(8), END]


def redacted(text):
    return without_digests(A.text(text))


@pytest.mark.parametrize("token", TOKENS, ids=range(len(TOKENS)))
@pytest.mark.parametrize("around", ["@@", "Use @@.", r"a\n@@\n", "q%3D@@&", "\x1b[1m@@\x1b[0m", "é→@@"])
def test_a_vendors_token_needs_no_label(token, around):
    assert redacted(around.replace("@@", token)) == around.replace("@@", "[secret]")


@pytest.mark.parametrize("around", LABELLED)
def test_only_the_secret_is_replaced_and_it_reads_the_same_everywhere(around):
    assert A.text(around.replace("@@", PASSWORD, 1)) == around.replace("@@", A.field("password", PASSWORD), 1)


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ("aws_secret_access_key = @@", "/" + noise(39)),
        ('"SecretAccessKey": "@@"', "+" + noise(39)),
        ("api_key: @@", "qZxKfWb" * 5),
        ("aws configure set aws_secret_access_key @@", noise(40)),
        ("ENV API_KEY @@\nRUN make", noise(32)),
        ("CREATE USER app WITH PASSWORD '@@';", noise(14)),
        ("STRIPE_KEY=@@", noise(32)),
        ("client-key-data: @@", noise(64)),
        ('{"auth": "@@"}', noise(32)),
        ("/blob?sv=2024&sig=@@&se=1", noise(20) + "%2B" + noise(20)),
        ("git clone https://@@@example.test/a.git", noise(40)),
        ("DB_PASSWORD=@@ && run", "p&s;w(r#d!"),
        ("DB_PASSWORD=@@", noise(200) * 9),
        ("POSTGRES_PASSWORD: @@\n", "postgres"),
        ("password: @@\n", "mysecretpassword"),
        ('passphrase = "@@"', "correct horse battery"),
        ('"password": "@@"', r"a\"b\\c123"),
        ('password = "@@"', "pä\ud800ss"),
        ("mysql://root:@@@db", "p@ss"),
        ("sent Bearer @@.", noise(30)),
        ("Cookie: @@\nHost: a", "theme=dark; sid=" + noise(20)),
        ("https://hooks.slack.com/services/@@", "T0123456/B0123456/" + noise(24)),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_an_awkward_secret_is_replaced_whole(around, secret):
    assert redacted(around.replace("@@", secret, 1)) == around.replace("@@", "[secret]", 1)


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_stays(text):
    assert A.text(text) == text


@pytest.mark.parametrize("lines", [PEM, PEM[:-2], [BEGIN, "Proc-Type: 4,ENCRYPTED", "DEK-Info: AES,0F", "", *PEM[1:]]])
@pytest.mark.parametrize("prefix", ["", "{:6}\t", "{:6}→", "{}: ", "+", "-", "    ", "# ", "// ", "keys/id.pem:{}:"])
@pytest.mark.parametrize("escaped", [False, True])
def test_a_private_key_goes_however_it_is_printed(lines, prefix, escaped):
    text = "\n".join(prefix.format(n) + line for n, line in enumerate([*lines, "then more"], 98))
    result = redacted(json.dumps(text, ensure_ascii=False) if escaped else text)
    assert noise(4) not in result
    assert BEGIN in result and "then more" in result


@pytest.mark.parametrize("name", ["password", "api_key", "apiKey", "Authorization", "GITHUB_TOKEN", "client_secret"])
def test_a_field_with_a_secrets_name_is_replaced_whole_and_once(name):
    once = A.field(name, "two words")
    assert re.fullmatch(r"\[secret:[0-9a-f]{12}\]", once)
    assert B.field(name, once) == once
    assert A.field(name, "") == ""


@pytest.mark.parametrize("name", ["max_tokens", "page_token", "nextPageToken", "key", "token_count", "to_pass"])
def test_any_other_field_is_text(name):
    assert without_digests(A.field(name, "abc123 " + TOKENS[0])) == "abc123 [secret]"


def test_placeholders_tell_secrets_and_keys_apart():
    assert len({redactor.text(token) for redactor in (A, B) for token in TOKENS}) == 2 * len(TOKENS)


def test_overlapping_secrets_become_one():
    assert redacted(f"TOKEN=v1:{TOKENS[0]}:{TOKENS[2]}:tail next") == "TOKEN=[secret] next"


FRAGMENTS = [
    *TOKENS,
    *PEM,
    *ORDINARY,
    *(part for around in LABELLED for part in around.split("@@", 1)),
    *" \n\"'\\=:@.-_$[]",
    *["sk-", "eyJ", "://", "[secret:", "[secret]", "0" * 12, PASSWORD, A.text(TOKENS[0])],
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4), max_size=12).map("".join)


@quick
@given(texts)
def test_redacting_again_changes_nothing_under_any_key(text):
    once = A.text(text)
    assert A.text(once) == B.text(once) == once


@quick
@given(texts, st.binary(max_size=100))
def test_what_is_replaced_does_not_depend_on_the_key(text, key):
    other = Redactor(key).text(text)
    assert without_digests(other) == redacted(text)
    assert len(other) == len(A.text(text))


MARK = "M4rK"
PLANTS = [
    *(token[:-4] + MARK for token in DISTINCT if not token.startswith("dop")),
    *(f" {token[:-4]}{MARK.upper()} " for token in TOKENS if "0f0f" not in token),
    *("\n" + around.replace("@@", PASSWORD + MARK, 1) + "\n" for around in LABELLED),
    "\n" + "\n".join([*PEM[:-2], MARK, END]),
]


@quick
@given(texts, st.sampled_from(PLANTS), texts)
def test_a_planted_secret_never_survives(before, plant, after):
    assert MARK.lower() not in A.text(before + plant + after).lower()
