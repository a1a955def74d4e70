import pytest

from stallwatch.monitor.session import Session
from stallwatch.streams.pipeline.cache import SessionCache
from tests.support.chaos import chaotic_family


@pytest.mark.parametrize("seed", range(2))
def test_a_session_that_was_packed_goes_on_as_one_that_was_not(seed):
    cache, plain, packed = SessionCache(ready=0), Session("chaos"), Session("chaos")
    for seq, event in enumerate(event for event in chaotic_family(seed, 200) if event.session == "chaos"):
        assert packed.apply(event) == plain.apply(event)
        if seq % 7 == 0:
            cache.keep("chaos", seq, packed)
            packed = cache.take("chaos", seq)
    assert (packed.summary(), packed.member()) == (plain.summary(), plain.member())


@pytest.mark.parametrize("ready", [0, 1])
def test_a_session_that_another_writer_has_gone_on_with_is_not_given(ready):
    cache = SessionCache(ready)
    cache.keep("s", 5, Session("s"))
    assert (cache.take("s", 6), cache.take("s", 5)) == (None, None)


def test_past_its_size_it_forgets_the_quietest():
    cache = SessionCache(ready=1, packed_bytes=30_000)
    for number in range(20):
        cache.keep(str(number), 1, Session(str(number)))
    kept = [number for number in range(20) if cache.take(str(number), 1)]
    assert 1 < len(kept) < 20
    assert kept == list(range(20 - len(kept), 20))
