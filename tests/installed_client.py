"""Installs the client's wheel alone, and then before and after the whole product's. `make wheel` runs this.

python -I tests/installed_client.py UV ENVIRONMENT_WITH_THE_WHOLE_PRODUCT WHOLE_WHEEL CLIENT_WHEEL
"""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

IMPORT_ALL = """
import importlib, pkgutil, stallwatch.client as client
for module in pkgutil.walk_packages(client.__path__, "stallwatch.client."):
    if ".adapters." not in module.name and not module.name.endswith(".kafka"):  # these use the agent's own libraries
        importlib.import_module(module.name)
"""


def main(uv, whole_environment, whole, client):
    with tempfile.TemporaryDirectory() as home:
        alone = Path(home, "alone")

        def run(*command, status=0):
            ran = subprocess.run(command, cwd=home, env={"HOME": home}, capture_output=True, text=True, check=False)
            assert ran.returncode == status, (command, ran.stdout, ran.stderr)
            return ran.stdout + ran.stderr

        def install(environment, wheel):
            run(uv, "pip", "install", "--python", environment, "--no-index", "--no-deps", "--reinstall", wheel)

        with zipfile.ZipFile(whole) as ours, zipfile.ZipFile(client) as theirs:
            assert not set(ours.namelist()) & set(theirs.namelist())
            of_client = {name for name in ours.namelist() if name.startswith("stallwatch/client/")}
            assert {f"stallwatch_client/{name}" for name in of_client} <= set(theirs.namelist())
            [metadata] = [name for name in theirs.namelist() if name.endswith("METADATA")]
            assert b"Requires-Dist" not in theirs.read(metadata)

        run(uv, "venv", "--python", sys.executable, alone)
        install(alone, client)
        command = alone / "bin/stallwatch"
        run(alone / "bin/python", "-c", IMPORT_ALL)
        assert "the client alone" in run(command, "scan", status=2)
        nowhere = ["--to", "http://127.0.0.1:1"]
        run(command, "run", *nowhere, "--", "/bin/sh", "-c", "exit 7", status=7)
        run(command, "connect", "opencode", *nowhere)
        assert "Cannot reach" in run(command, "doctor", status=2)  # so the installed forwarder has run
        assert "Disconnected" in run(command, "disconnect", "opencode")

        both = Path(whole_environment).absolute()
        for last in (client, whole):
            install(both, last)
            for name in ("stallwatch", "stallwatch-client"):
                assert "fingerprint" in run(both / "bin" / name, "--help")
        run(uv, "pip", "uninstall", "--python", both, "stallwatch")
        assert "the client alone" in run(both / "bin/stallwatch-client", "--version")


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
