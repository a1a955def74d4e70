"""Reading logs. log.py turns bytes into records, and a `Format` (base.py) turns records into drafts of events."""
