"""The Helm chart, as the real helm renders it."""

import json
import subprocess
from pathlib import Path

import yaml

from tests.servers.programs import program

CHART = Path(__file__).parents[2] / "chart"
LEAST = {"image": {"repository": "registry.example.org/stallwatch"}, "secret": "keys", "settings": {"kafka": "k:9092"}}


def helm(folder, *arguments, values=None):
    """`folder` is for scratch. None of these commands asks a cluster."""
    if values is not None:
        (folder / "values.json").write_text(json.dumps(values))
        arguments = (*arguments, "--values", folder / "values.json")
    options = {"capture_output": True, "text": True, "env": {"HOME": str(folder)}}
    return subprocess.run([program("helm"), *arguments], check=False, **options)


def render(folder, values, chart=CHART, release="fleet"):
    """The objects, by kind and name."""
    run = helm(folder, "template", release, chart, values=LEAST | values)
    assert run.returncode == 0, run.stderr
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(run.stdout) if each}


def of_kind(objects, kind):
    return [each for each in objects.values() if each["kind"] == kind]


def pod_of(deployment):
    return deployment["spec"]["template"]["spec"]
