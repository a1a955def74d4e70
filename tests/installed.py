"""Uses an installed wheel, away from the checkout. `make wheel` runs this with the wheel's own Python."""

import subprocess
import sys
import tempfile
import threading
from importlib.resources import files
from pathlib import Path


def main():
    import stallwatch.client.sdk  # noqa: F401

    assert not {"faust", "river", "numpy", "pydantic"} & sys.modules.keys()
    assert "site-packages" in str(files("stallwatch"))
    assert (files("stallwatch.dashboards") / "console/templates/session/timeline.html").is_file()
    with tempfile.TemporaryDirectory() as home:
        export = [sys.executable, "-m", "stallwatch", "dashboards", "export", "--out", "."]
        subprocess.run(export, cwd=home, env={"HOME": home}, capture_output=True, check=True)
        assert "StallwatchSessionStuck" in Path(home, "prometheus/rules/rules.yml").read_text()
        scan = [
            sys.executable,
            "-m",
            "stallwatch",
            "scan",
            "--json",
            Path(__file__).with_name("released") / "0.1/events.jsonl",
        ]
        scanned = subprocess.run(scan, cwd=home, env={"HOME": home}, capture_output=True, text=True, check=True)
        assert '"kind":"stuck"' in scanned.stdout and '"basis":["model"]' in scanned.stdout
    command = [sys.executable, "-m", "stallwatch", "watch", "--demo", "--port", "0"]
    with (
        tempfile.TemporaryDirectory() as home,
        subprocess.Popen(command, cwd=home, env={"HOME": home}, stderr=subprocess.PIPE, text=True) as watch,
    ):
        (deadline := threading.Timer(120, watch.kill)).start()
        said = []
        for line in watch.stderr:
            said.append(line)
            if "is stuck" in line:
                watch.terminate()
        deadline.cancel()
    assert watch.returncode == 0 and any("is stuck" in line for line in said), "".join(said)


if __name__ == "__main__":
    main()
