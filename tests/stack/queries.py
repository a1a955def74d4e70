"""Runs what the exported dashboards and rules ask of Prometheus."""

import json
import math
import time

VARIABLES = {"$__rate_interval": "1m", "$__range": "1h", "$config": ".*", "$team": ".*"}


def highest(prometheus, folder):
    """For each panel and annotation, the highest value of each of its queries. None if one gives no number."""
    boards = [json.loads(file.read_text()) for file in sorted(folder.glob("*.json"))]
    asked = {(board["uid"], panel["title"]): panel["targets"] for board in boards for panel in board["panels"]}
    asked |= {("annotation", note["name"]): [note] for board in boards for note in board["annotations"]["list"]}
    return {
        name: [max(map(max, values(prometheus, query["expr"]).values()), default=None) for query in queries]
        for name, queries in asked.items()
    }


def values(prometheus, query):
    """Over the last quarter of an hour, by the series' labels."""
    for variable, value in VARIABLES.items():
        query = query.replace(variable, value)
    response = prometheus.get("/api/v1/query_range", query=query, start=time.time() - 900, end=time.time(), step=2)
    assert response.is_success, f"{query}: {response.text}"
    series = {
        str(one["metric"]): [float(value) for _, value in one["values"]] for one in response.json()["data"]["result"]
    }
    return {labels: some for labels, all in series.items() if (some := [*filter(math.isfinite, all)])}


def rules(prometheus):
    return [rule for group in prometheus.get("/api/v1/rules").json()["data"]["groups"] for rule in group["rules"]]
