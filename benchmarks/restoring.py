"""How many failed runs can get each tier of attribution, and whether restored files match a run's own final patch.

The second part downloads releases of a few projects with pip, and needs bubblewrap.

The second part draws runs of SWE-bench whose patch applies to a release. With --at-base, it draws only those whose
patch begins from the release's very files, as its blob ids show. A run matches if each file of the patch is equal byte
for byte, and no other file has changed. An edit by line number lands elsewhere in a file that is only near the right
one, and the benchmark passes over the comparison with the log by which `attribute` would refuse such a start.

In the first part, a run counts for the bisection if its log shows that each write can be applied or run again. Without
its log, a run loses each call that was redacted or cut. Runs of a fork with tools that mini-swe-agent lacks get no
replays. The corpus's Claude Code and Codex runs were told not to run code, so their evidence has no checks.
"""

import argparse
import asyncio
import hashlib
import json
import os
import random
import re
import shutil
import subprocess
import tempfile
import zipfile
from collections import Counter, defaultdict
from pathlib import Path, PurePosixPath

from benchmarks import runs
from stallwatch.batch.attribution.diagnosis import Diagnosis
from stallwatch.batch.attribution.restoring.calls import calls_of
from stallwatch.batch.attribution.restoring.origin import Origin
from stallwatch.batch.attribution.restoring.restoration import restore
from stallwatch.batch.attribution.restoring.survey import survey
from stallwatch.batch.attribution.restoring.trees import differences
from stallwatch.batch.attribution.runners import Setup, why_not_replayable
from stallwatch.batch.runs.families import with_family
from stallwatch.batch.runs.originals import RememberingIntake
from stallwatch.batch.runs.stored import events_in
from stallwatch.batch.runs.traces import trace_of
from stallwatch.batch.runs.trajectory import Trajectory

# The start of a task's name, the package, the folder that the repository has it in, and releases of the tasks' years.
PROJECTS = {
    "psf__requests": ("requests", "", ("2.3.0", "2.9.0", "2.27.1")),
    "pytest-dev__pytest": ("pytest", "src", ("5.0.1", "5.4.3", "6.2.5")),
    "pylint-dev__pylint": ("pylint", "", ("2.9.3", "2.14.5")),
    "sphinx-doc__sphinx": ("sphinx", "", ("3.1.2", "3.4.3", "4.0.3")),
    "pydata__xarray": ("xarray", "", ("0.12.3", "0.15.1", "2022.6.0")),
    "django__django": ("django", "", ("3.1", "4.0")),
}
_CHANGED = re.compile(r"^diff --git a/(\S+) .*\nindex ([0-9a-f]+)\.\.", re.MULTILINE)
_NAMED = re.compile(r"^diff --git a/(\S+) ", re.MULTILINE)


def read(run):
    """Its events, and its trajectory as the command reads it from the log."""
    intake = RememberingIntake(b"benchmark")
    events = list(events_in([run.path], intake))
    return events, with_family(Trajectory.of(events), (), intake)


def tiers(failed):
    rows = defaultdict(Counter)
    reasons = Counter()
    for run in failed:
        events, trajectory = read(run)
        evidence = Diagnosis.of("", {"": trace_of(events).recap}).evidence
        cwd = trajectory.facts["cwd"]
        lost = survey(calls_of(trajectory), cwd).unrestored
        stored = Trajectory.of(events)
        refusal = why_not_replayable(trajectory)
        harness = run.format
        if harness == "mini-swe-agent":
            harness += f" {trajectory.facts['harness_version'][0]}"
        for row in (rows[harness], rows["all"]):
            row["failed runs"] += 1
            row["evidence"] += 1
            row["… with a lasting failure"] += bool(evidence.failure)
            row["… with edits"] += bool(evidence.edits)
            row["bisection"] += not lost
            row["… without the log"] += not survey(calls_of(stored), cwd).unrestored
            row["replays"] += not refusal
        reasons.update((harness, "bisection", why) for why in {one.why for one in lost})
        if refusal:
            reasons[harness, "replays", re.sub(r"\d+", "N", refusal)] += 1
    print("| format |", " | ".join(rows["all"]), "|")
    for harness in sorted(rows, key=lambda name: (name == "all", name)):
        print(f"| {harness} |", " | ".join(map(str, rows[harness].values())), "|")
    for (harness, tier, why), count in sorted(reasons.items()):
        print(f"{harness}, no {tier} for {count}: {why}")


def release(cache, package, below, version):
    folder = cache / f"{package}-{version}"
    if not folder.exists():
        with tempfile.TemporaryDirectory() as downloads:
            options = "--quiet", "--no-deps", "--only-binary=:all:", "--ignore-requires-python", "--dest", downloads
            subprocess.run(["pip", "download", *options, f"{package}=={version}"], check=True)
            with zipfile.ZipFile(next(Path(downloads).iterdir())) as wheel:
                # Translations are most of the files, and no run edits one.
                wheel.extractall(
                    folder / below, [name for name in wheel.namelist() if not name.endswith((".po", ".mo"))]
                )
    return folder


def final_patch(run):
    if run.format not in ("mini-swe-agent", "swe-agent"):
        return None
    patch = json.loads(run.path.read_bytes()).get("info", {}).get("submission") or ""
    return patch[patch.index("diff --git") :].rstrip("\n") + "\n" if _CHANGED.search(patch) else None


def is_base_of(patch, folder):
    """A patch names the blob that each file had before it."""

    def blob(file):
        content = file.read_bytes() if file.is_file() else b""
        return hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()

    return all(blob(folder / path).startswith(before) for path, before in _CHANGED.findall(patch))


def patched(patch, folder):
    """The files that the patch names, after it. None if it does not apply."""
    with tempfile.TemporaryDirectory() as work:
        paths = _NAMED.findall(patch)
        for path in (path for path in paths if (folder / path).is_file()):
            Path(work, path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / path, Path(work, path))
        if subprocess.run(
            ["git", "apply"], input=patch.encode(), cwd=work, capture_output=True, check=False
        ).returncode:
            return None
        return {path: Path(work, path).read_bytes() if Path(work, path).exists() else None for path in paths}


async def restored(run, folder, paths, python):
    """Those files at the run's end, the others of the release that it has changed, and the files that it distrusts.

    Other files of a release differ from the task's commit, so the command itself would refuse most of these folders.
    """
    _, trajectory = read(run)
    top = PurePosixPath(trajectory.facts["cwd"])
    origin = Origin(trajectory, calls_of(trajectory), top, top, folder, folder.name)
    async with restore(origin, Setup(mounts=(python,)), seconds=10) as restoration:
        start, end = restoration.states[0].tree, restoration.states[-1].tree
        files = {path: restoration.blobs.path(end[path].blob).read_bytes() if path in end else None for path in paths}
        others = [path for path in differences(start, end) if path in start and path not in paths]
        return files, others, set(restoration.states[-1].unknown)


def against_patches(corpus, cache, most, only_at_base):
    """The runs are drawn before anything is restored, from those whose patch applies to one of the releases."""
    python = cache / "bin"
    python.mkdir(parents=True, exist_ok=True)
    if not (python / "python").is_symlink():
        (python / "python").symlink_to("/usr/bin/python3")
    os.environ["PATH"] += f":{python}"
    results = Counter()
    for prefix, (package, below, versions) in PROJECTS.items():
        folders = [release(cache, package, below, version) for version in versions]
        own = [run for run in corpus if run.task.startswith(prefix)]
        random.Random(0).shuffle(own)
        drawn = Counter()
        for run in own:
            if drawn.total() == most or not (patch := final_patch(run)):
                continue
            at_base = [folder for folder in folders if is_base_of(patch, folder)]
            near = at_base if at_base or only_at_base else folders
            folder = next((folder for folder in near if patched(patch, folder)), None)
            if folder is None:
                continue
            kind = "at its base" if at_base else "near its base"
            drawn[kind] += 1
            expected = patched(patch, folder)
            files, others, unknown = asyncio.run(restored(run, folder, expected, python))
            wrong = [path for path in expected if files[path] != expected[path]]
            verdict = "match" if not (wrong or others) else "differ"
            if wrong and unknown.issuperset(wrong):
                verdict = "differ, and are marked as not restored"
            results[kind, verdict] += 1
            print(
                run.path.name,
                run.task,
                run.config,
                folder.name,
                kind,
                verdict,
                wrong,
                others,
                sorted(unknown),
                flush=True,
            )
    for (kind, verdict), count in sorted(results.items()):
        print(f"With the patch's files {kind}, {count} {verdict}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    runs.add_arguments(parser)
    parser.add_argument("--part", choices=["tiers", "patches"], help="only this one")
    parser.add_argument("--releases", type=Path, default=Path.home() / ".cache/stallwatch-releases")
    parser.add_argument("--most", type=int, default=6, help="runs of each project")
    parser.add_argument(
        "--at-base", action="store_true", help="only runs whose patch begins from a release's very files"
    )
    options = parser.parse_args()
    corpus = runs.corpus(options.data, options.unpacked)
    if options.part != "patches":
        tiers([run for run in corpus if run.outcome == "fail"])
    if options.part != "tiers":
        against_patches(corpus, options.releases.absolute(), options.most, options.at_base)


if __name__ == "__main__":
    main()
