"""The labels that a CI system's variables give to the sessions of a job.

The options of `run` override the STALLWATCH_SESSION_* variables. Those override what the CI system tells, which
overrides the labels of a connection.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

MAX_VALUE = 500  # characters


class _System(NamedTuple):
    """Each text is a template with the names of variables. Of those with | between, the first whole one counts."""

    mark: str
    """The variable by which it is known."""
    job: str
    """The same in each run of the job."""
    run: str
    url: str
    branch: str
    pull_request: str


_SYSTEMS = {
    "github-actions": _System(
        mark="GITHUB_ACTIONS",
        job="{GITHUB_REPOSITORY}/{GITHUB_WORKFLOW}/{GITHUB_JOB}|{GITHUB_REPOSITORY}/{GITHUB_JOB}|{GITHUB_REPOSITORY}",
        run="{GITHUB_RUN_ID}",
        url="{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}",
        branch="{GITHUB_HEAD_REF}|{GITHUB_REF_NAME}",
        pull_request="{GITHUB_PULL_REQUEST}",
    ),
    "gitlab": _System(
        mark="GITLAB_CI",
        job="{CI_PROJECT_PATH}/{CI_JOB_NAME}|{CI_JOB_NAME}",
        run="{CI_PIPELINE_ID}",
        url="{CI_JOB_URL}",
        branch="{CI_COMMIT_REF_NAME}",
        pull_request="{CI_MERGE_REQUEST_IID}",
    ),
    "buildkite": _System(
        mark="BUILDKITE",
        job=(
            "{BUILDKITE_PIPELINE_SLUG}/{BUILDKITE_STEP_KEY}|{BUILDKITE_PIPELINE_SLUG}/{BUILDKITE_LABEL}"
            "|{BUILDKITE_PIPELINE_SLUG}"
        ),
        run="{BUILDKITE_BUILD_NUMBER}",
        url="{BUILDKITE_BUILD_URL}#{BUILDKITE_JOB_ID}",
        branch="{BUILDKITE_BRANCH}",
        pull_request="{BUILDKITE_PULL_REQUEST}",
    ),
    "circleci": _System(
        mark="CIRCLECI",
        job="{CIRCLE_PROJECT_USERNAME}/{CIRCLE_PROJECT_REPONAME}/{CIRCLE_JOB}|{CIRCLE_JOB}",
        run="{CIRCLE_BUILD_NUM}",
        url="{CIRCLE_BUILD_URL}",
        branch="{CIRCLE_BRANCH}",
        pull_request="{CIRCLE_PR_NUMBER}",
    ),
    "azure-pipelines": _System(
        mark="TF_BUILD",
        job="{SYSTEM_TEAMPROJECT}/{BUILD_DEFINITIONNAME}/{SYSTEM_JOBDISPLAYNAME}",
        run="{BUILD_BUILDID}",
        url="{SYSTEM_COLLECTIONURI}{SYSTEM_TEAMPROJECTID}/_build/results?buildId={BUILD_BUILDID}",
        branch="{SYSTEM_PULLREQUEST_SOURCEBRANCH}|{BUILD_SOURCEBRANCH}",
        pull_request="{SYSTEM_PULLREQUEST_PULLREQUESTNUMBER}|{SYSTEM_PULLREQUEST_PULLREQUESTID}",
    ),
    "bitbucket": _System(
        mark="BITBUCKET_BUILD_NUMBER",
        job="{BITBUCKET_REPO_FULL_NAME}",
        run="{BITBUCKET_BUILD_NUMBER}",
        url="{BITBUCKET_GIT_HTTP_ORIGIN}/pipelines/results/{BITBUCKET_BUILD_NUMBER}",
        branch="{BITBUCKET_BRANCH}",
        pull_request="{BITBUCKET_PR_ID}",
    ),
    "jenkins": _System(
        mark="JENKINS_URL",
        job="{JOB_NAME}",
        run="{BUILD_NUMBER}",
        url="{BUILD_URL}",
        branch="{CHANGE_BRANCH}|{BRANCH_NAME}|{GIT_BRANCH}",
        pull_request="{CHANGE_ID}",
    ),
}


def ci_labels(environment: Mapping[str, str]) -> dict[str, Any]:
    """The job is the task, so that its runs can be compared. Outside a known system there are no labels.

    >>> ci_labels({"GITLAB_CI": "true", "CI_PROJECT_PATH": "pay/api", "CI_JOB_NAME": "fix", "CI_PIPELINE_ID": "7"})
    {'task': 'pay/api/fix', 'tags': {'ci': 'gitlab', 'ci_job': 'pay/api/fix', 'ci_run': '7'}}
    """
    variables = {name: value for name, value in environment.items() if value.strip() not in ("", "false")}
    variables |= _derived(variables)
    for name, system in _SYSTEMS.items():
        if system.mark in variables:
            templates = {
                "ci_job": system.job,
                "ci_run": system.run,
                "ci_url": system.url,
                "branch": system.branch,
                "pull_request": system.pull_request,
            }
            tags = {tag: value for tag, template in templates.items() if (value := _filled(template, variables))}
            return {"task": tags.get("ci_job"), "tags": {"ci": name, **tags}}
    return {}


def _derived(variables: Mapping[str, str]) -> dict[str, str]:
    """What a system tells only as a part of another variable."""
    derived = {}
    if number := re.match(r"refs/pull/(\d+)/", variables.get("GITHUB_REF", "")):
        derived["GITHUB_PULL_REQUEST"] = number[1]
    # CircleCI sets the number only for a pull request from a fork.
    if number := re.search(r"/(\d+)$", variables.get("CIRCLE_PULL_REQUEST", "")):
        derived["CIRCLE_PR_NUMBER"] = number[1]
    # A multibranch project of Jenkins has a job for each branch and pull request, whose name ends with that.
    if "BRANCH_NAME" in variables and "JOB_NAME" in variables:
        derived["JOB_NAME"] = variables["JOB_NAME"].rsplit("/", 1)[0]
    if "GIT_BRANCH" in variables:
        derived["GIT_BRANCH"] = variables["GIT_BRANCH"].removeprefix("origin/")
    return derived


def _filled(templates: str, variables: Mapping[str, str]) -> str | None:
    for template in templates.split("|"):
        try:
            return template.format_map(variables).removeprefix("refs/heads/")[:MAX_VALUE]
        except KeyError:
            continue
    return None
