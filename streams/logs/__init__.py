"""Files as a source of events: logs, read once or followed, and the sheets that go with them."""
