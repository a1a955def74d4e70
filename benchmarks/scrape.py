"""What a scrape costs as the fleet grows, when every session is stuck and has a config of its own choosing."""

import logging
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from stallwatch.monitor.config import EngineConfig
from stallwatch.monitor.sources.intake import Intake
from stallwatch.streams.metrics import Metrics
from stallwatch.streams.pipeline import Pipeline
from stallwatch.streams.store.journal import Journal

LAP = [
    {"type": "call", "tool": "Bash", "args": {"command": "make"}},
    {"type": "result", "output": "no rule", "exit_code": 2},
]


def events(number):
    # A third share 20 configs, and the others have one each.
    drafts = [{"type": "session", "config": f"config-{number if number % 3 else number % 20}"}, *LAP * 4]
    return [{"v": 1, "id": str(id), "session": f"s{number}", **draft} for id, draft in enumerate(drafts)]


def main():
    logging.disable()
    with tempfile.TemporaryDirectory() as folder:
        journal, intake, stored = Journal(Path(folder, "journal.db")), Intake(b"key", {}), 0
        metrics = Metrics(journal)
        pipeline = Pipeline(journal, metrics, 1800, EngineConfig())
        for sessions in (500, 5000):
            now = datetime.now(UTC)
            pipeline.ingest(
                [intake.admit(event, now) for number in range(stored, sessions) for event in events(number)]
            )
            pipeline.forget()
            stored, began = sessions, time.process_time()
            series = sum(not line.startswith(b"#") for _ in range(5) for line in metrics.text().splitlines()) // 5
            print(
                f"{sessions} live sessions: {series} series, {(time.process_time() - began) / 5:.2f} s of CPU a scrape"
            )


if __name__ == "__main__":
    main()
