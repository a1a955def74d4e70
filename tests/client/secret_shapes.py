"""The shapes in which secrets come, by kind, and values to put in their place. `§` stands for the secret."""

import base64
import json
import string

SYMBOLS = "!#$%&()*+,-./:;<=>?@[]^_{|}~"
ALPHANUMERIC = string.ascii_letters + string.digits
WORDS = ("amber", "banjo", "copper", "dragon", "falcon", "garlic", "harbor", "jungle", "kitten", "lantern", "walnut")


def drawn(alphabet, *lengths):
    return lambda random: "".join(random.choices(alphabet, k=random.choice(lengths)))


def in_base64(random):
    return base64.b64encode(random.randbytes(random.choice((9, 12, 16, 24, 32)))).decode()


def of_words(random):
    words = random.sample(WORDS, random.choice((1, 2, 3, 4)))
    if random.random() < 0.3:
        return "".join(word.title() for word in words) + random.choice(("", "7", "2024!"))
    return random.choice("-_.").join(words) + random.choice(("", "", "42"))


PASSWORDS = {
    "base64": in_base64,
    "alphanumeric": drawn(ALPHANUMERIC, 8, 10, 12, 16, 32),
    "hex": drawn("0123456789abcdef", 12, 32),
    "symbols": drawn(ALPHANUMERIC + SYMBOLS, 8, 12, 16, 24),
    "few symbols": drawn(ALPHANUMERIC + "!@#$%^&*", 8, 12, 20),
    "letters": drawn(string.ascii_letters, 8, 12, 20),
    "lower case": drawn(string.ascii_lowercase, 10, 12),
    "words": of_words,
}
TOKENS = {
    "base64": lambda random: base64.b64encode(random.randbytes(32)).decode(),
    "alphanumeric": drawn(ALPHANUMERIC, 20, 32, 40),
    "hex": drawn("0123456789abcdef", 32, 64),
    "for URLs": drawn(ALPHANUMERIC + "-_", 22, 43),
}
GENERATED = {name: PASSWORDS[name] for name in ("base64", "alphanumeric", "hex", "symbols", "few symbols", "letters")}


def numbered(form):
    return lambda text: "\n".join(form.format(number) + line for number, line in enumerate(text.split("\n"), 8))


VIEWS = {
    "as it is": str,
    "cat -n": numbered("{:6}\t"),
    "Read": numbered("{:6}→"),
    "Read, unpadded": numbered("{}\t"),
    "grep -n": numbered("{}:"),
    "grep -rn": numbered("deploy/app.conf:{}:"),
    "OpenCode": numbered("{:05}| "),
    "SWE-agent": numbered("{}: "),
    "added": numbered("+"),
    "removed": numbered("-"),
    "CRLF": lambda text: text.replace("\n", "\r\n") + "\r\n",
    "JSON": lambda text: json.dumps({"content": text, "ok": True}),
    "JSON twice": lambda text: json.dumps({"text": json.dumps({"stdout": text + "\n"})}),
}

KINDS = {
    "a name with a suffix": (
        PASSWORDS,
        "DB_PASSWORD_PROD=§",
        "export DB_PASSWORD_2='§'",
        'API_KEY_STRIPE="§"',
        "SECRET_KEY_OLD: §",
        "  db_password_staging: §",
        '{"dbPasswordProd": "§", "port": 5432}',
        "      - MYSQL_PASSWORD_REPLICA=§",
        "docker run -e PASSWORD_ADMIN='§' app",
        "spring.datasource.password.prod=§",
    ),
    "a short name": (
        PASSWORDS,
        "SMTP_PASS=§",
        "RABBITMQ_DEFAULT_PASS: §",
        "ADMIN_PW=§",
        "DB_PWD = '§'",
        'auth: { user: "app", pass: "§" }',
        "Driver={ODBC Driver 18};Server=db;Uid=sa;Pwd=§;Encrypt=yes",
        'db.createUser({user: "app", pwd: "§"})',
        "keytool -list -storepass '§' -keystore app.jks",
        "requirepass §",
    ),
    "YAML and settings": (
        PASSWORDS,
        "db:\n  user: app\n  password: §\n  port: 5432",
        "password: §  # rotate in May",
        "POSTGRES_PASSWORD: §",
        "[client]\nuser = app\npassword = §",
        "spring.datasource.password=§",
        "client_secret: '§'",
        "  - password: §\n    user: app",
        "ENV DB_PASSWORD §",
        "DB_PASSWORD=${DB_PASSWORD:-fallback1}\nREDIS_PASSWORD=§",
    ),
    "code": (
        PASSWORDS,
        'conn = connect(host="db", password="§")',
        'password: Optional[str] = "§"',
        'var dbPassword string = "§"',
        'source.setPassword("§");',
        'os.getenv("DB_PASSWORD", "§")',
        "const secret = process.env.JWT_SECRET || '§';",
        'requests.get(url, auth=("admin", "§"))',
        'if password == "§":',
    ),
    "a name and a value": (
        PASSWORDS,
        "env:\n  - name: DB_PASSWORD\n    value: §\n  - name: PORT",
        '        - name: SMTP_PASS\n          value: "§"',
        '{\n  "name": "API_KEY",\n  "value": "§"\n}',
        '{"Name": "/prod/db/password", "Type": "String", "Value": "§"}',
        'variable "db_password" {\n  type    = string\n  default = "§"\n}',
        "--parameters ParameterKey=DBPassword,ParameterValue='§'",
    ),
    "a block of YAML": (
        PASSWORDS,
        "password: |\n  §\nuser: app",
        "db:\n  api_key: >-\n    §\n  port: 1",
        "private_key: |+\n  first-line-1\n\n  §",
        "- name: DB_PASSWORD\n  value: |\n    §",
    ),
    "a Kubernetes Secret": (
        PASSWORDS,
        "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\nstringData:\n  primary: §",
        "apiVersion: v1\ndata:\n  user: YXBw\n  dsn: §\nkind: Secret\nmetadata:\n  name: db",
        "kind: ConfigMap\ndata:\n  a: b\n---\nkind: Secret\napiVersion: v1\nstringData:\n  app.conf: |\n    §",
        '{\n  "apiVersion": "v1",\n  "data": {\n    "ca": "YWJj",\n    "dsn": "§"\n  },\n  "kind": "Secret"\n}',
        '{"apiVersion":"v1","data":{"dsn":"§"},"kind":"Secret"}',
        "kubectl create secret generic db --from-literal=dsn='§'",
    ),
    "a cloud's or vault's answer": (
        PASSWORDS,
        '{\n  "Name": "prod/db",\n  "SecretString": "§"\n}',
        r'{"SecretString": "{\"user\":\"app\",\"dsn\":\"§\"}"}',
        '{\n  "Name": "/app/dsn",\n  "Type": "SecureString",\n  "Value": "§"\n}',
        '{\n  "id": "https://kv.vault.azure.net/secrets/db/1",\n  "name": "db",\n  "value": "§"\n}',
        "====== Data ======\nKey     Value\n---     -----\nuser    app\ndsn     §",
        '{"dsn": {\n  "sensitive": true,\n  "type": "string",\n  "value": "§"\n}}',
        "Unseal Key 1: §",
        "vault kv put secret/db dsn='§'",
    ),
    "a client's flag": (
        PASSWORDS,
        "mysql -h db -p'§' shop",
        "mysqldump -uroot -p§ shop",
        "mysql --password=§ -e 'select 1'",
        "PGPASSWORD='§' psql -h db",
        "mongosh -u app -p '§' --host db",
        "redis-cli -h cache -a '§' ping",
        "redis-cli --pass '§' ping",
        'sqlcmd -S db -U sa -P "§" -Q "select 1"',
        "cqlsh db -u app \\\n  -p '§'",
        "clickhouse-client --user app --password '§'",
        "ldapsearch -x -D cn=admin -w '§'",
        "curl -u 'admin:§' https://example.test",
        "echo '§' | docker login -u app --password-stdin",
        "openssl pkcs12 -export -passout 'pass:§'",
        'run(["mysql", "-u", "root", "--password", "§"])',
    ),
    "SQL": (
        PASSWORDS,
        "CREATE USER 'app'@'%' IDENTIFIED BY '§';",
        "ALTER USER root IDENTIFIED WITH mysql_native_password BY '§';",
        "create role app with login\n  password '§';",
        "psql -c \"ALTER USER app PASSWORD '§'\"",
        "CREATE LOGIN app WITH PASSWORD = N'§';",
        "SET PASSWORD FOR 'app'@'%' = PASSWORD('§');",
        "UPDATE users SET password='§' WHERE id=1",
        "CREATE USER MAPPING FOR app SERVER s OPTIONS (user 'app', password '§');",
    ),
    ".netrc and .pgpass": (
        PASSWORDS,
        "machine example.test login app password §",
        "machine example.test\n  login app\n  password §",
        "default login app password §",
        "db.example.test:5432:shop:app:§",
        "*:*:*:postgres:§",
    ),
    "XML and PHP": (
        PASSWORDS,
        "<server>\n  <username>app</username>\n  <password>§</password>\n</server>",
        '<add key="DbPassword" value="§" />',
        '<property name="hibernate.connection.password">§</property>',
        "<name>db.password</name>\n<value>§</value>",
        '<Resource username="app" password="§"/>',
        "<key>APIKey</key>\n<string>§</string>",
        "<wsse:Password><![CDATA[§]]></wsse:Password>",
        "define( 'DB_PASSWORD', '§' );",
        "$db['default']['password'] = '§';",
        "'password' => env('DB_PASSWORD', '§'),",
        '$dbpass = "§";',
        "new mysqli('db', 'app', '§', 'shop');",
    ),
    "a DSN": (
        PASSWORDS,
        "postgres://app:§@db:5432/shop",
        "DATABASE_URL=mysql+pymysql://app:§@db.example.test/shop?ssl=true",
        'url = "amqp://app:§@rabbit"',
        "redis://:§@10.0.0.5:6379/0",
        "git clone https://app:§@example.test/a.git",
        "app:§@tcp(db:3306)/shop",
        "jdbc:oracle:thin:app/§@db:1521/shop",
        "host=db user=app password=§ sslmode=require",
        "Server=db;User Id=sa;Password=§;Database=shop",
    ),
    "a signed URL, a header or a key": (
        TOKENS,
        "https://b.s3.amazonaws.com/a?X-Amz-Expires=60&X-Amz-Signature=§&x-id=Get",
        "https://storage.googleapis.com/b/a?X-Goog-Signature=§",
        "https://cdn.example.test/a?Expires=1&Signature=§&Key-Pair-Id=K2",
        "https://a.blob.core.windows.net/c?sv=2024&sig=§",
        "https://maps.example.test/api?key=§&q=1",
        "AccountName=a;AccountKey=§;EndpointSuffix=core.windows.net",
        "curl -H 'Authorization: Token §' example.test",
        "GITHUB_TOKEN_CI=§",
        "STRIPE_KEY=§",
        'API_KEYS = [\n  "§",\n]',
        "token                §",
    ),
    "prose": (
        GENERATED,
        "my password is §",
        "The password for admin is § and it expires in May.",
        "I changed the password to `§`.",
        "**Password:** §",
    ),
}


def stays(secret, text):
    """Whether a telling part is left: all of a short secret but two characters, or any eight of a long one."""
    length = min(8, len(secret) - 2)
    return any(secret[start : start + length] in text for start in range(len(secret) - length + 1))
