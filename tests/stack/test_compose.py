import json
import re
import stat
import subprocess

import pytest

from tests.stack import drill
from tests.stack.compose import PATH, PROVISIONED, ROOT, compose, resolved_services


@pytest.fixture
def services(tmp_path):
    return resolved_services(tmp_path)


@pytest.mark.timeout(600)
@pytest.mark.first
def test_twenty_stuck_sessions_and_a_killed_worker_are_a_page_each_and_every_panel_has_data():
    run = subprocess.run(drill.isolated(6), cwd=ROOT, env={"PATH": PATH}, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout)["queries"] > 40


def test_it_does_not_start_without_secrets_and_each_installation_has_its_own(tmp_path):
    (tmp_path / ".env").touch()
    assert "run make .env" in compose(tmp_path, "config").stderr
    secrets = []
    for folder in (tmp_path / "a", tmp_path / "b"):
        folder.mkdir()
        resolved_services(folder)
        assert stat.S_IMODE((folder / ".env").stat().st_mode) == 0o600
        secrets += re.findall(r"=([0-9a-f]{48})\n", (folder / ".env").read_text())
    assert len(set(secrets)) == 8


def test_images_are_pinned_ports_are_on_loopback_and_servers_are_checked(services):
    images = [service["image"] for service in services.values() if "build" not in service]
    images += re.findall(r"^FROM (\S+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    assert [image for image in images if not re.search(r":v?\d+\.\d+", image)] == []
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    assert {name for name, service in services.items() if "healthcheck" not in service} == {"provision", "demo"}
    assert [name for name, service in services.items() if service.get("profiles")] == ["demo"]


def test_the_secrets_are_written_by_the_user_of_the_servers_that_read_them(services):
    nobody = "65534"
    assert services["provision"]["user"] == nobody
    assert f"install -d -o {nobody} {PROVISIONED}" in (ROOT / "Dockerfile").read_text()
    assert [name for name in ("prometheus", "alertmanager") if "user" in services[name]] == []


def test_each_provisioned_path_is_mounted_and_exported(services, cli, tmp_path):
    cli.ok("dashboards", "export", "--out", tmp_path / "out")
    users = set()
    for name, service in services.items():
        for word in [*(service.get("command") or []), *service.get("environment", {}).values()]:
            if str(PROVISIONED) in word:
                users.add(name)
                assert ("exported", str(PROVISIONED)) in [(v["source"], v["target"]) for v in service["volumes"]]
                assert (tmp_path / f"out{word.partition(str(PROVISIONED))[2]}").exists()
    assert users == {"provision", "prometheus", "alertmanager", "grafana"}
