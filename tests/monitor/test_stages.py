"""What import-linter cannot see of the order of the engine's stages."""

import ast
from pathlib import Path

import pytest

import stallwatch.monitor

ENGINE = Path(stallwatch.monitor.__file__).parent


@pytest.mark.parametrize("stage", ["steps", "detectors", "risk", "policy"])
def test_nothing_after_the_merge_stage_reads_an_origin(stage):
    files = list((ENGINE / stage).rglob("*.py"))
    assert files
    for file in files:
        attributes = {node.attr for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.Attribute)}
        assert "origin" not in attributes, file
