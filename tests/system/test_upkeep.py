import httpx

from tests.support.product import eventually, only_sentence
from tests.support.transcript import healthy, stuck


def test_tokens_deleting_and_moving_from_postgresql_to_one_machine(cli, start, postgres, tmp_path):
    database = ("--database", postgres.new_database())
    watch = start("watch", *database)
    token = cli.ok("token", "create", "ci", "--scope", "send", "--scope", "read", *database).strip()
    assert "already" in only_sentence(cli("token", "create", "ci", "--scope", "admin", *database))
    assert [(t["name"], t["scopes"]) for t in cli.lines("token", "list", "--json", *database)] == [
        ("ci", ["send", "read"])
    ]
    logs = [log.write(tmp_path / name) for name, log in (("a", stuck()), ("b", healthy()))]
    cli.ok("send", *logs, "--to", watch.url, STALLWATCH_TOKEN=token)
    cli.ok("backup", "monday.db", *database)

    remotely = ("delete", "stuck-1", "--yes", "--to", watch.url)
    assert "needs the scope `admin`" in only_sentence(cli(*remotely, STALLWATCH_TOKEN=token))
    assert "Add --yes" in only_sentence(cli("delete", "healthy", *database))
    cli.ok(*remotely)
    assert "give the whole id, as in healthy-1" in only_sentence(cli("delete", "healthy", "--yes", *database))
    cli.ok("delete", "healthy-1", "--yes", *database)
    assert watch.http.get("/v1/sessions").json()["sessions"] == []
    cli.ok("token", "revoke", "ci", *database)
    eventually(
        lambda: httpx.get(f"{watch.url}/v1/ping", headers={"Authorization": f"Bearer {token}"}).status_code == 401
    )

    cli.ok("restore", "monday.db")
    assert cli.lines("show", "stuck-1", "--json") == [cli.scan(logs[0])["stuck-1"]]
