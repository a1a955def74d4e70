"""How the list and its search slow down from 1,000 to 100,000 sessions, and what the index adds to storing an event.

python -m benchmarks.search LOGS [--postgres] [--passages N]

LOGS is a folder of real logs. Some are stored, and the other sessions are copies of their rows, each with passages
drawn from all of theirs.

A copy has 20 passages of up to 200 characters by default. Real sessions have more and longer ones, which slows the
worst search in proportion: that for common words that never stand together. On SQLite, a figure is the least CPU time
of three.
"""

import argparse
import logging
import random
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

from sqlalchemy import Column, Integer, MetaData, Table, Text, cast, func, literal, select, true

from benchmarks.console import Store, compare
from benchmarks.runs import Run
from stallwatch.streams.pipeline import BATCH
from stallwatch.streams.store import tables, text_index
from stallwatch.streams.store.retention import erase
from tests.servers import Postgres

LOGS = 20
LARGEST_LOG = 500_000  # bytes
SIZES = (1000, 100_000)
LONGEST_PASSAGE = 200  # characters
POOL = 1009  # passages; a prime, so that no two copies in a row draw the same
ONE_BY_ONE = 300  # events
PAGES = {
    "the list": "/",
    "the costliest": "/?sort=cost",
    "a period": "/?since=2026-01-01&until=2026-03-01",
    "a word of one session": "/?q=ticket777",
    "a word of none": "/?q=nowhere",
    "the beginning of a word": "/?q=pyth",
    "a word of nearly all": "/?q=the",
    "the same, costliest first": "/?q=the&sort=cost",
    "a rare word and a common one": "/?q=ticket777+the",
    "common words that never stand together": "/?q=the_the",
    "the review queue": "/review",
}

_scratch = MetaData()
numbers = Table("numbers", _scratch, Column("n", Integer, primary_key=True, autoincrement=False))
pool = Table("pool", _scratch, Column("n", Integer, primary_key=True, autoincrement=False), Column("words", Text))


def storing(store, bare, logs):
    """Gives each batch to both journals in turn, so that other load falls on both alike."""
    print("| events stored | without passages | with | ratio |\n|---|---|---|---|")
    single = [[event] for event in logs[0][:ONE_BY_ONE]]
    batches = [log[start : start + BATCH] for log in logs[1:] for start in range(0, len(log), BATCH)]
    for name, some in (("one at a time", single), (f"{BATCH} at a time", batches)):
        seconds = {store: 0, bare: 0}
        for turn, batch in enumerate(some):
            for one in (store, bare) if turn % 2 else (bare, store):
                with ExitStack() as stack:
                    if one is bare:
                        stack.enter_context(mock.patch("stallwatch.streams.store.passages.words_of", lambda _: ""))
                        stack.enter_context(mock.patch("stallwatch.streams.store.writer.add_passages", lambda *_: None))
                    began = one.clock()
                    assert not one.pipeline.ingest(batch)
                    seconds[one] += one.clock() - began
        before, after = (1000 * seconds[one] / sum(map(len, some)) for one in (bare, store))
        print(f"| {name} | {before:.2f} ms | {after:.2f} ms | {after / before:.2f} |")


def prepare(store):
    """Gives the ids of the sessions to copy."""
    store.pipeline.tick()
    with store.journal.database.transaction(writes=True) as connection:
        _scratch.create_all(connection)
        texts = sorted(connection.scalars(select(tables.passages.c.words)))
        drawn = enumerate(random.Random(0).choices(texts, k=POOL))
        rows = [{"n": n, "words": words[:LONGEST_PASSAGE].rpartition(" ")[0] + " "} for n, words in drawn]
        connection.execute(pool.insert(), rows)
        connection.execute(numbers.insert(), [{"n": n} for n in range(max(SIZES))])
        return sorted(connection.scalars(select(tables.sessions.c.id)))


def grow(store, originals, copies, passages_each):
    name = literal("copy-") + cast(numbers.c.n, Text)
    is_wanted = numbers.c.n.between(copies.start, copies.stop - 1)
    with store.journal.database.transaction(writes=True) as connection:
        for index, id in enumerate(originals):
            for table, key in ((tables.sessions, "id"), (tables.listings, "session")):
                changed = {key: name, "root": name, "parent": literal(None, Text)}
                changed |= {
                    time: table.c[time] - numbers.c.n for time in ("began", "active", "started") if time in table.c
                }
                if table is tables.sessions:
                    changed["summary"] = func.replace(table.c.summary, f'"session":"{id}"', '"session":"' + name + '"')
                copy = select(*(changed.get(column.name, column) for column in table.c)).join_from(
                    table, numbers, true()
                )
                copy = copy.where(table.c[key] == id, is_wanted, numbers.c.n % len(originals) == index)
                connection.execute(table.insert().from_select(table.c.keys(), copy))
        slot = numbers.alias()
        words = select(pool.c.words).where(pool.c.n == (numbers.c.n * 31 + slot.c.n * (numbers.c.n % 997 + 1)) % POOL)
        own_word = literal(" ticket") + cast(numbers.c.n, Text) + " "
        text = func.coalesce(words.where(slot.c.n > 0).scalar_subquery(), own_word)
        drawn = select(name, cast(slot.c.n, Text), literal("call"), literal(""), slot.c.n, slot.c.n, text)
        drawn = drawn.join_from(numbers, slot, slot.c.n < passages_each).where(is_wanted).order_by(numbers.c.n)
        columns = ["session", "key", "kind", "event", "step", "place", "words"]
        connection.execute(tables.passages.insert().from_select(columns, drawn))
        text_index.index_copied(connection)
    store.settle()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path)
    parser.add_argument("--postgres", action="store_true", help="use the tests' PostgreSQL in place of SQLite")
    parser.add_argument("--passages", type=int, default=20, help="of each copy")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    files = sorted(file for file in arguments.logs.rglob("*.json*") if file.stat().st_size < LARGEST_LOG)
    logs = [Run(file, "corpus").events() for file in random.Random(0).sample(files, LOGS)]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        server = arguments.postgres and stack.enter_context(Postgres(Path(folder)))
        store, bare = (Store(server.new_database() if server else Path(folder) / name) for name in ("a.db", "b.db"))
        storing(store, bare, logs)
        originals = prepare(store)
        times = []
        for start, size in zip((len(originals), SIZES[0]), SIZES, strict=True):
            grow(store, originals, range(start, size), arguments.passages)
            assert f"{size:,} stored" in store.http.get("/").text
            assert "/sessions/copy-777" in store.http.get(PAGES["a word of one session"]).text
            times.append({name: store.timed(path, tries=3) for name, path in PAGES.items()})
        print(f"\n| page | {SIZES[0]:,} sessions | {SIZES[1]:,} | ratio | size |\n|---|---|---|---|---|")
        for name in PAGES:
            compare(name, times[0][name], times[1][name])
        began = store.clock()
        erase(store.journal.database, "copy-777")
        print(f"\nDeleting one session, with its words in the index, takes {store.clock() - began:.1f} s.")


if __name__ == "__main__":
    main()
