"""Each kind of secret, with 1,000 generated values in its shapes, and the ordinary text that looks like it."""

import base64
import json
import textwrap
from random import Random

import pytest

from stallwatch.client.redact import Redactor, scrub, without_digests
from tests.client.secret_shapes import KINDS, VIEWS, stays

REDACTOR = Redactor(b"key")


def redacted(text):
    return without_digests(REDACTOR.text(text))


@pytest.mark.parametrize("kind", KINDS)
def test_of_a_thousand_values_at_most_one_stays(kind):
    random = Random(kind)
    generators, *shapes = KINDS[kind]
    left = []
    for _ in range(1000):
        secret = random.choice(list(generators.values()))(random)
        view = random.choice(list(VIEWS.values()))
        text = view(random.choice(shapes).replace("§", secret))
        if stays(secret, redacted(text)):
            left.append(text)
    assert len(left) <= 1, left


@pytest.mark.parametrize("kind", KINDS)
def test_a_second_pass_changes_nothing_and_a_files_numbers_change_no_placeholder(kind):
    for shape in KINDS[kind][1:]:
        text = shape.replace("§", "q7Zx3KfW9bLm2VtR8cXw")
        for view in VIEWS.values():
            once = REDACTOR.text(view(text))
            assert Redactor(b"other").text(once) == once
        assert REDACTOR.text(VIEWS["Read, unpadded"](text)) == VIEWS["Read, unpadded"](REDACTOR.text(text))


def key_lines(random, width=64):
    return textwrap.wrap(base64.b64encode(random.randbytes(random.randrange(400, 500))).decode(), width)


def test_of_a_thousand_parts_of_private_keys_at_most_one_stays():
    random = Random(0)
    begin, end = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))
    left = []
    for _ in range(1000):
        body = key_lines(random, random.choice((64, 70)))
        opening = "MIIEow" + "IBAAKCAQEA" + body[0][16:]
        shown = random.choice(([*body, end], [*body[-2:], end], body[2:6], body[2:4], [opening], [begin, *body]))
        text = random.choice(list(VIEWS.values()))("\n".join(shown))
        clean = redacted(text)
        if any(stays(line, clean) for line in shown if len(line) > 15 and line not in (begin, end)):
            left.append(text)
    assert len(left) <= 1, left


@pytest.mark.parametrize("shown", [slice(None), slice(1, None), slice(None, 5)])
@pytest.mark.parametrize("kind", ["CERTIFICATE", "PUBLIC KEY"])
def test_a_certificate_or_a_public_key_stays(kind, shown):
    text = "\n".join([f"-----BEGIN {kind}-----", *key_lines(Random(0)), f"-----END {kind}-----"][shown])
    assert REDACTOR.text(text) == text


TWINS = [
    "DB_PASSWORD_FILE=/run/secrets/db\nPASSWORD_MIN_LENGTH=12\nTOKEN_URL=https://example.test/token",
    "SECRET_NAME=prod-db-2\nAPI_KEY_HEADER=X-Api-Key\nPASSWORD_RESET_TIMEOUT=259200\nACCESS_KEY_ID=${KEY_ID}",
    "DB_PASSWORD_PROD=${DB_PASSWORD}\nSMTP_PASS=$SMTP_PASS\nADMIN_PW=\nAPI_KEY=<your key>\nTOKEN=your-token-here",
    "--- PASS: TestLogin (0.00s)\nPASS: test_login\nPASS  src/a.test.ts\nAll tests pass: `make test`",
    'FAIL_TO_PASS="tests/test_a.py::test_b1"\nfirst_pass = compile_all\nproxy_pass http://app:8080;',
    "pwd = os.getcwd()\nPWD=/work/app\nOLDPWD=/",
    "password: Optional[str] = None\nsecret: SecretStr\ntoken: TokenKind,\npassword: string;\napi_key: str | None",
    "password = form.cleaned_data['password']\nself.password = raw_password\nsecret = config.secret",
    "const password = req.body.password;\nuser = { password: hashedPassword, token: accessToken }",
    "password = models.CharField(max_length=128)\ntoken = tokens[index]\ntoken := lexer.Next()",
    "type Login struct {\n\tPassword string\n\tToken    *oauth2.Token\n}",
    'fields = ("password", "email")\nrequest.POST.get("password", "")\ngetattr(user, "password", None)',
    "password: The password of the user.\ntoken: an opaque string\nsecret: used to sign cookies",
    "password: {{ vault_db_password }}\npassword: '{{ .Values.db.password }}'\npassword: <%= ENV['DB'] %>",
    "password: ********\npassword: !vault |\npassword: null\nautomountServiceAccountToken: false",
    "env:\n  - name: DB_PASSWORD\n    valueFrom:\n      secretKeyRef:\n        name: db-1\n        key: password",
    "- name: LOG_LEVEL\n  value: debug-2\n- name: DB_PASSWORD\n  value: $(DB_PASSWORD)",
    "description: |\n  Rotates the password.\nrun: |\n  make test",
    "apiVersion: v1\nkind: ConfigMap\ndata:\n  mode: fast-2\n---\napiVersion: v1\nkind: Secret\ndata: {}",
    "kind: Secret\nmetadata:\n  name: db-credentials\nstringData:\n  dsn: {{ .Values.dsn | quote }}",
    "secretName: tls-cert-2024\nimagePullSecrets:\n  - name: registry-1\nsecrets: inherit",
    "mysql -u root -p shop\nmysql -P 3306 -h db\nmkdir -p /var/lib/mysql\npsql -p 5432\nredis-cli -p 6379 ping",
    'docker run --name mongo -p 27017:27017 mongo\nsqlcmd -P "$SA_PASSWORD"\nssh -p 2222 db',
    "ALTER USER app WITH PASSWORD %s;\nCREATE USER app IDENTIFIED BY '${PASSWORD}';\npassword VARCHAR(255) NOT NULL,",
    "SELECT password FROM users WHERE password = ? AND token = :token",
    '<password>${env.DB_PASSWORD}</password>\n<label>Password</label>\n<input type="password" name="password">',
    "<PasswordInput value={password} />\nList<Token> tokens = parse();\nOption<Secret> found",
    "define('DB_PASSWORD', getenv('DB_PASSWORD'));\n'password' => env('DB_PASSWORD', ''),\n$password = $_POST['p'];",
    "http://localhost:5173/@vite/client https://registry.test:8443/@scope/name https://example.test/a?sort=key&page=2",
    'f"postgres://{user}:{password}@{host}" postgres://app:%s@db postgres://app:<password>@db',
    "src/app.py:5432:def main():\n12:30:45:123:done",
    "The password is wrong. The token is expired, and the secret is stored in Vault. Reset the password to continue.",
    "The password is hashed with bcrypt; the API key is read from `settings.API_KEY`. Log in with password reset.",
    "signature: 3045022100a1b2c3d4e5f60718293a4b5c6d7e8f\ncache_key = 9fceb02d0ae598e95dc970b74767f193",
    "9fceb02d0ae598e95dc970b74767f19372d61af89fceb02d0ae598e95dc970b7\n" * 3,
    '"input_tokens": 123456, "token_type": "access", "tokenizer": "cl100k_base"',
    'print(f"password: {u1.password}")\nroles = {"token": TokenXRefRole()}\nlog(api_key=config.APIKey).send()',
    '<label for="id_password">Password:</label>\n{"input_tokens":2401,"cached_tokens":0,"tier":"a"}',
    'The name is identified as "opc_meta", and we set PGPASSWORD instead of --password because of the list in `ps`.',
    "| name | type |\n|---|---|\n| password | varchar |",
    "from auth import (\n    login, password,\n    logout, other,\n)",
    "INSERT INTO users (name, password) VALUES ($1, $2), ('admin', %s);",
    "secrets:\n  db_password:\n    file: ./db.txt\n    external: true\nif not password:\n    return None",
    "+++ b/.env.example\n@@ -1 +1 @@\n+MAPS=abc123\n",
]


@pytest.mark.parametrize("text", TWINS, ids=lambda text: text[:30])
def test_ordinary_text_stays_however_it_is_printed(text):
    for view in VIEWS.values():
        assert redacted(view(text)) == view(text)


@pytest.mark.parametrize(
    "shape",
    [
        "diff --git a/.env b/.env\n--- a/.env\n+++ b/.env\n@@ -1 +1,2 @@\n PORT=80\n+MAPS=§\ndiff --git a/a b/a\n+A=b1",
        "*** Begin Patch\n*** Add File: app/.env.local\n+MAPS=§\n*** Add File: a.sh\n+A=b1\n*** End Patch",
        "cat > .env <<'EOF'\nMAPS=§\nEOF\nA=b1 make",
        "cat <<EOF >> .env\nMAPS=§\nEOF\nA=b1 make",
        "echo 'MAPS=§' >> .env && echo A=b1 > a.txt",
        "./app/.env:3:MAPS=§\n./a.sh:4:A=b1",
        "==> .env <==\nMAPS=§\n\n==> a.sh <==\nA=b1",
    ],
)
def test_a_text_that_names_a_file_of_secrets_loses_that_files_values_alone(shape):
    assert redacted(shape.replace("§", "walnut")) == shape.replace("§", "[secret]")


@pytest.mark.parametrize(
    "shape",
    [
        {"command": ["mysql", "-u", "root", "-p§", "shop"]},
        {"command": ["redis-cli", "-a", "§", "ping"]},
        {"manifest": {"kind": "Secret", "metadata": {"name": "shop"}, "stringData": {"dsn": "§"}}},
        {"env": {"DB_PASS_PROD": "§", "DB_NAME": "shop"}},
        {"parameters": [{"Name": "/db/password", "Value": "§"}]},
    ],
)
def test_a_tools_structured_arguments(shape):
    text = json.dumps(shape, ensure_ascii=False)
    clean = json.dumps(scrub("", json.loads(text.replace("§", "walnut")), REDACTOR.field))
    assert without_digests(clean) == text.replace("-p§", "§").replace("§", "[secret]")
