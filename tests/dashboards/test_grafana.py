"""No Grafana server runs here. The dashboards are held to Grafana's models, and `push` talks to a stand-in."""

import json
from collections import Counter

import pytest
import yaml
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.models.dashboard import Dashboard

from stallwatch.dashboards.grafana import dashboards
from stallwatch.dashboards.grafana.push import push
from stallwatch.dashboards.links import Links
from tests.servers import free_port
from tests.support.grafana import Grafana
from tests.support.product import only_sentence
from tests.support.receiver import Receiver, http

pytestmark = pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")  # older Grafanas read only the first
BOARDS = {board["uid"]: board for board in dashboards(Links())}
TOKEN = {"STALLWATCH_GRAFANA_TOKEN": "glsa_test"}


def through_the_models(board):
    """A key that they do not know is lost on the way."""
    register_default_plugins()
    read = json.loads(JSONEncoder().encode(Dashboard.from_json(board)))
    for link in read["links"]:
        del link["placement"]  # optional, though these models always write it
    return read


@pytest.mark.parametrize("uid", BOARDS)
def test_a_dashboard_has_only_what_grafana_s_models_know(uid):
    assert through_the_models(BOARDS[uid]) == BOARDS[uid]
    assert through_the_models(misspelt := BOARDS[uid] | {"refesh": "1m"}) != misspelt


@pytest.mark.parametrize("uid", BOARDS)
def test_its_panels_are_described_and_tile_the_page(uid):
    panels = BOARDS[uid]["panels"]
    assert len({panel["id"] for panel in panels}) == len(panels) and all(panel["description"] for panel in panels)
    places = [panel["gridPos"] for panel in panels]
    cells = Counter((p["x"] + x, p["y"] + y) for p in places for x in range(p["w"]) for y in range(p["h"]))
    assert cells == Counter((x, y) for x in range(24) for y in range(max(p["y"] + p["h"] for p in places)))
    variables = {variable["name"] for variable in BOARDS[uid]["templating"]["list"]}
    assert ("$config" in json.dumps(panels)) == ("config" in variables)


def test_an_export_links_to_the_given_addresses_and_its_files_find_one_another(cli):
    flags = ["--console-url", "https://x.example/agents/", "--grafana-url", "https://g.example"]
    flags += ["--target", "http://a:1/", "--target", "a:1", "--target", "[::1]:2", "--prometheus", "p:9090"]
    run = cli("dashboards", "export", "--out", "my out", *flags, STALLWATCH_PAGE_WEBHOOK="https://pager.example/?k=1")
    assert run.stderr.startswith("stallwatch: A ticket reaches nobody yet")
    texts = {name.removeprefix("my out/"): (cli.home / name).read_text() for name in run.stdout.splitlines()}
    assert [name for name, text in texts.items() if "127.0.0.1" in text] == ["prometheus/prometheus.yml"]
    assert "https://x.example/agents/sessions/" in texts["prometheus/rules/rules.yml"]
    linked = {part.partition('"')[0] for text in texts.values() for part in text.split("https://g.example/d/")[1:]}
    assert linked == set(BOARDS)
    settings = {name: yaml.safe_load(text) for name, text in texts.items() if name.endswith(".yml")}
    assert settings["prometheus/prometheus.yml"]["scrape_configs"][0]["static_configs"] == [
        {"targets": ["a:1", "[::1]:2"]}
    ]
    [provider] = settings["grafana/provisioning/dashboards/stallwatch.yml"]["providers"]
    assert provider["options"]["path"] == str(cli.home / "my out/grafana/dashboards")
    [source] = settings["grafana/provisioning/datasources/stallwatch.yml"]["datasources"]
    chosen = BOARDS["stallwatch-fleet"]["templating"]["list"][0]["current"]
    assert (source["url"], source["uid"]) == ("http://p:9090", chosen["value"])


@pytest.mark.parametrize(
    "url", ["grafana:3000", "https://admin:hunter2@g.example", 'http://g/"{{x}}', "http://g:99999"]
)
def test_an_address_that_would_break_the_files_is_refused(cli, url):
    said = only_sentence(cli("dashboards", "export", "--out", "out", "--grafana-url", url))
    assert "--grafana-url" in said and "hunter2" not in said and not (cli.home / "out").exists()


@pytest.mark.parametrize("missing", [404, 403])
def test_a_second_push_changes_nothing(cli, missing):
    with Grafana(missing).up() as grafana:
        for _ in range(2):
            listed = cli.ok("dashboards", "push", "--grafana-url", f"{grafana.url}/sub/", **TOKEN)
            assert (grafana.folders, grafana.boards) == ({"stallwatch"}, BOARDS)
    assert listed.split() == [f"{grafana.url}/sub/d/{uid}" for uid in BOARDS]
    assert {arrival.authorization for arrival in grafana.arrivals} == {"Bearer glsa_test"}


def test_a_folder_that_another_push_has_just_made_is_used():
    with Grafana().up() as grafana:
        grafana.folders.add("stallwatch")
        usual = grafana.answer
        grafana.answer = lambda arrival: usual(arrival) if arrival.body else http(404)
        list(push(Links(grafana=f"{grafana.url}/sub"), "token"))
    assert grafana.boards.keys() == BOARDS.keys()


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (http(401), "refused the token"),
        (http(400, b'{"message": "Cannot save provisioned dashboard"}'), "400: Cannot save provisioned dashboard."),
        (http(301, headers="Location: /moved?state=1\r\n"), "leads on to /moved; give its own address"),
        (http(502, b"<html>Bad gateway</html>"), "answered 502"),
        (http(200, b"<html>Log in</html>"), "does not answer as Grafana's API does"),
        (http(200, b"[]"), "does not answer as Grafana's API does"),
    ],
)
def test_a_failed_push_names_the_cause(cli, answer, cause):
    with Receiver().up() as server:
        server.answer = lambda _: answer
        assert cause in only_sentence(cli("dashboards", "push", "--grafana-url", server.url, **TOKEN))


def test_a_push_needs_a_token_and_a_server(cli):
    push = ("dashboards", "push", "--grafana-url", f"http://127.0.0.1:{free_port()}")
    assert "Set STALLWATCH_GRAFANA_TOKEN" in only_sentence(cli(*push))
    assert "cannot be reached" in only_sentence(cli(*push, **TOKEN))
