"""The console believes a proxy's word on who a person is, and only when it is told to."""

import pytest

from tests.support.teams import looping, open_site

SECRET = "what-only-the-proxy-knows"
PROXY = {"secret": SECRET, "groups_header": "X-Forwarded-Groups", "fleet_groups": ["sre"]}
TEAMS = {"red": {}, "blue": {"groups": ["cn=blue"]}, "green": {}}


@pytest.fixture
def open_with(tmp_path):
    return lambda **settings: open_site(tmp_path / "journal.db", tmp_path, teams=TEAMS, **settings)


def person(groups="red", name="ann@example.org", secret=SECRET):
    return {"Stallwatch-Proxy-Secret": secret, "X-Forwarded-User": name.encode(), "X-Forwarded-Groups": groups}


def sees(site, headers):
    page = site.http.get("/", headers=headers)
    return [team for team in ("red", "blue", "none") if f"{team}-session" in page.text] or page.status_code


def fill(site):
    for token, team in (("red", "red"), ("blue", "blue"), ("full", "none")):
        site.send(token, *looping(f"{team}-session", team, laps=1))


def test_headers_count_for_nothing_without_the_setting_or_the_secret(open_with):
    with open_with() as site:
        fill(site)
        assert sees(site, person()) == 401
    with open_with(proxy=PROXY) as site:
        assert [sees(site, headers) for headers in (person(secret=""), person(secret="x"), person(name=" "))] == [
            401
        ] * 3
        assert site.http.get("/v1/sessions", headers=person()).status_code == 401
        assert sees(site, [*person().items(), ("X-Forwarded-Groups", "sre")]) == 403


def test_a_person_sees_the_sessions_of_all_their_teams(open_with):
    with open_with(proxy=PROXY) as site:
        fill(site)
        groups = ["red", "staff, cn=blue", "red|cn=blue", "red,sre", "blue", ""]
        everything = ["red", "blue", "none"]
        assert [sees(site, person(some)) for some in groups] == [
            ["red"],
            ["blue"],
            ["red", "blue"],
            everything,
            403,
            403,
        ]
    with open_with(proxy={"secret": SECRET}) as site:
        assert sees(site, person("")) == everything


def test_who_acted_is_recorded(open_with):
    with open_with(proxy=PROXY) as site:
        fill(site)
        label = {"target": "stuck", "label": "true", "by": "someone else"}
        ann = person(name="Ånn <b>")
        for path, form in (("/label", label), ("/control", {"action": "pause"})):
            posted = [
                site.http.post(path, params={"session": f"{team}-session"}, data=form, headers=ann) for team in TEAMS
            ]
            assert [answer.status_code for answer in posted] == [303, 404, 404]
        site.ask("red", "POST", "/v1/labels", json=label | {"session": "red-session", "label": False})
        acts = [(event.type, event.by) for event in site.journal.events("red-session") if hasattr(event, "by")]
        assert acts == [("label", "Ånn <b>"), ("signal", "Ånn <b>"), ("label", "red")]
        assert "by Ånn &lt;b&gt;" in site.http.get("/sessions/red-session", headers=ann).text
    with open_with(proxy=PROXY | {"scopes": ["label"]}) as site:
        refused = site.http.post("/control?session=red-session", data={"action": "resume"}, headers=ann)
        assert refused.status_code == 403 and "your login has only: read, label" in refused.text
