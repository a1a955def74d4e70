import asyncio

import pytest
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.protocol.admin import CreateAclsRequest

from tests.servers.secure_kafka import PASSWORD, USER, SecureKafka
from tests.support.product import eventually, only_sentence
from tests.support.transcript import healthy, stuck

TOPIC, GROUP = 2, 3  # the protocol's codes of resources
LITERAL, DESCRIBE, ALLOW = 3, 8, 3  # and of a pattern, an operation and a permission


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with SecureKafka(tmp_path_factory.mktemp("servers")) as server:
        yield server


def variables(**settings):
    return {f"STALLWATCH_KAFKA_{name.upper()}": str(value) for name, value in settings.items() if value}


def test_each_role_speaks_tls_and_sasl_and_a_wrong_setting_is_named(cli, start, broker, postgres, tmp_path):
    files, database = broker.folder, ("--database", postgres.new_database())
    login = {"ca": files / "broker.crt", "user": USER, "password": PASSWORD}
    certified = {"ca": files / "broker.crt", "cert": files / "client.crt", "key": files / "client.key"}
    gateway = start("gateway", "--kafka", broker.sasl_address, *database, **variables(**login, sasl="PLAIN"))
    workers = [
        start("worker", "--kafka", broker.sasl_address, *database, **variables(**login)),
        start("worker", "--kafka", broker.tls_address, *database, **variables(**certified)),
    ]
    cli.ok("send", stuck().write(tmp_path / "logs/a"), "--to", gateway.url)
    cli.ok(
        "send", healthy().write(tmp_path / "logs/b"), "--to", f"kafka://{broker.tls_address}", **variables(**certified)
    )
    gateway.reaches(cli.scan(tmp_path / "logs"))
    eventually(lambda: all("stallwatch_consumer_lag_records{" in role.get("/metrics").text for role in workers))
    assert not any(PASSWORD in role.output() for role in (gateway, *workers))

    by_name = broker.sasl_address.replace("127.0.0.1", "localhost")
    wrong = [
        (broker.sasl_address, login | {"password": "other"}, "refuses the user or the password"),
        (broker.sasl_address, login | {"sasl": "SCRAM-SHA-256"}, "does not offer SCRAM-SHA-256"),
        (broker.sasl_address, login | {"ca": None, "tls": True}, "certificate that is not trusted"),
        (by_name, login, "not valid for 'localhost'"),
        (broker.sasl_address, {}, "check that the settings for TLS and SASL"),
        (broker.tls_address, {"ca": login["ca"]}, "check that the settings for TLS and SASL"),
    ]
    for address, settings, cause in wrong:
        assert cause in only_sentence(cli("dead-letters", "--kafka", address, **variables(**settings)))


def allow_only_describing(broker, resource, name):
    """All else is forbidden on a resource once it has an access list."""

    async def run():
        admin = AIOKafkaAdminClient(bootstrap_servers=broker.address)
        await admin.start()
        answer = await admin._send_request(
            CreateAclsRequest(resource, name, LITERAL, f"User:{USER}", "*", DESCRIBE, ALLOW)
        )
        await admin.close()
        assert [code for code, _ in answer.creation_responses] == [0]

    asyncio.run(run())


def test_a_worker_that_is_refused_says_why_and_never_that_it_consumes(cli, start, broker, postgres):
    database = ("--database", postgres.new_database())
    login = {"ca": broker.folder / "broker.crt", "user": USER, "password": PASSWORD}
    allow_only_describing(broker, GROUP, "no-group.stallwatch-workers")
    allow_only_describing(broker, TOPIC, "no-topic.events")
    for timeout in (None, 100):  # the second is beyond Faust's own limit on a request
        member = start(
            "worker",
            "--kafka",
            broker.address,
            "--topic-prefix",
            "full.",
            *database,
            **variables(session_timeout=timeout),
        )
        assert "Consuming full.events" in member.output()
    start("gateway", "--kafka", broker.address, "--topic-prefix", "no-topic.", *database)  # makes the topics

    refused = [
        ("hasty.", {"session_timeout": 3}, "session timeout of 3 seconds is outside the broker's range"),
        ("full.", {}, "the group is full"),
        ("no-group.", {}, "not authorised for the group"),
        ("no-topic.", {}, "not authorised for the topic"),
    ]
    for prefix, settings, cause in refused:
        flags = ("--kafka", broker.sasl_address, "--topic-prefix", prefix, "--port", 0, *database)
        run = cli("worker", *flags, **variables(**login, **settings))
        assert run.returncode == 2
        assert cause in run.stderr.splitlines()[-1]
        assert "Consuming" not in run.stderr
