"""Whether the monitor itself works."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from stallwatch.dashboards.grafana.board import board
from stallwatch.dashboards.grafana.panels import graph, number, per_second
from stallwatch.dashboards.links import Links

UP = 'up{job=~"stallwatch.*"}'
LAG = "max by (partition) (stallwatch_consumer_lag_records)"
NO_KAFKA = "Only with Kafka"


def dashboard(links: Links) -> Dashboard:
    now = [
        number("Processes down", "Prometheus cannot scrape them.", f"sum(1 - {UP})", red_from=1),
        number("Parts failing", "Of processes that are up.", "sum(1 - stallwatch_part_up)", red_from=1),
        number("Records waiting", "In Kafka, for a worker.", f"sum({LAG})"),
        number(
            "Dead letters", "In the time shown.", "sum(increase(stallwatch_dead_letters_total[$__range]))", red_from=1
        ),
    ]
    flow = {name: per_second(f"events_{name}_total") for name in ("accepted", "stored", "duplicate")}
    faults = {
        "lines left out": per_second("events_rejected_total"),
        "dead letters": per_second("dead_letters_total"),
        "requests: {{code}}": per_second("requests_refused_total", "code"),
    }
    events = [
        graph("Events a second", "Accepted over HTTP, stored as new, and dropped as known.", flow),
        graph("Ingest errors a second", "Requests are by their HTTP status.", faults),
        graph("Lag by partition", "Records not yet committed.", {"{{partition}}": LAG}, empty=NO_KAFKA),
    ]
    times = [
        graph("From Kafka to the journal", "Alerts come this late.", _quantiles("queue_delay"), "s", empty=NO_KAFKA),
        graph("Storing a batch", "The detectors and the database's transaction.", _quantiles("store_duration"), "s"),
        graph(
            "Jobs overdue",
            "For how long each scheduled job has been due with nobody running it.",
            {"{{name}}": "max by (name) (stallwatch_job_overdue_seconds)"},
            "s",
        ),
    ]
    processes = [
        graph("Up", "1 while it works.", {"{{instance}}": UP, "{{part}}": "min by (part) (stallwatch_part_up)"}),
        graph(
            "CPU",
            "Of one core, which is about all that a process can use.",
            {"{{instance}}": per_second("process_cpu_seconds_total", "instance")},
            "percentunit",
        ),
        graph("Memory", "Resident.", {"{{instance}}": "stallwatch_process_resident_memory_bytes"}, "bytes"),
    ]
    return board("pipeline", "Pipeline health", links, now, events, times, processes)


def _quantiles(histogram: str) -> dict[str, str]:
    buckets = per_second(f"{histogram}_seconds_bucket", "le")
    return {"median": f"histogram_quantile(0.5, {buckets})", "99th percentile": f"histogram_quantile(0.99, {buckets})"}
