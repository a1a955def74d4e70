"""How workers share the partitions, and how partitions share a worker."""

from collections.abc import Collection
from typing import Any

from aiokafka import ConsumerRecord, TopicPartition
from aiokafka.consumer.fetcher import Fetcher, FetchResult
from aiokafka.coordinator.assignors.sticky.sticky_assignor import StickyPartitionAssignor

EVENTS_OF_A_PARTITION = 500  # in one fetch; the others' events wait for about four fetches
MOST_AT_A_TURN = 16  # records

Records = dict[TopicPartition, list[ConsumerRecord]]


class KeepingAssignor(StickyPartitionAssignor):  # type: ignore[misc]
    """Leaves partitions with their workers as far as an even share allows, since a moved session must be rebuilt."""

    # A group lets in only members that name the same strategy, and the workers are upgraded one at a time.
    name = "roundrobin"


async def fill_in_turns(fetcher: Fetcher, taken: Records, partitions: Collection[Any], most: int) -> Records:
    """Adds records that have arrived already, up to about `most` in all, from each partition in turn.

    aiokafka by itself would hand over all that it has of one partition before any of the next.
    """
    events = {tp: _events_in(records) for tp, records in taken.items()}
    count = sum(map(len, taken.values()))
    turn = 1  # it grows, since a producer's first records show how large they are
    while count < most:
        # An error is left for the next fetch. Raised now, it would lose the records that are taken.
        ready = [tp for tp, result in fetcher._records.items() if tp in partitions and isinstance(result, FetchResult)]
        waiting = [tp for tp in ready if events.get(tp, 0) < EVENTS_OF_A_PARTITION]
        if not waiting:
            break
        for tp in waiting:
            for records in (await fetcher.fetched_records([tp], max_records=turn)).values():
                taken.setdefault(tp, []).extend(records)
                events[tp] = events.get(tp, 0) + _events_in(records)
                count += len(records)
        turn = min(2 * turn, MOST_AT_A_TURN)
    return taken


def _events_in(records: list[ConsumerRecord]) -> int:
    """A guess, which need not decode them."""
    return sum((record.value or b"").count(b'"session":') or 1 for record in records)
