import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from holdoutguard_core import limits
from holdoutguard_service.usecases.service import SealedCache


class SlowLoad:
    def __init__(self, size=1, error=None):
        self.size, self.error, self.calls = size, error, 0
        self.began, self.may_end = threading.Event(), threading.Event()

    def __call__(self):
        self.calls += 1
        self.began.set()
        assert self.may_end.wait(30)
        if self.error:
            raise self.error
        return "slow", self.size


@pytest.fixture
def pool():
    with ThreadPoolExecutor(8) as threads:
        yield threads


def loading(pool, cache, load):
    future = pool.submit(cache.get, "a", "labels", load)
    assert load.began.wait(30)
    return future


def test_a_slow_load_holds_up_no_other_item(pool):
    cache, load = SealedCache(), SlowLoad()
    slow = loading(pool, cache, load)

    assert cache.get("b", "labels", lambda: ("other", 1)) == "other"
    assert cache.get("a", "ids", lambda: ("ids", 1)) == "ids"
    load.may_end.set()
    assert slow.result() == "slow"


def test_an_item_too_large_to_keep_is_loaded_once_for_all_who_wait_and_evicts_nothing(pool):
    cache, load = SealedCache(), SlowLoad(2 * limits.LABEL_CACHE_BYTES)
    cache.get("b", "labels", lambda: ("kept", 1))
    readers = [loading(pool, cache, load) for _ in range(6)]
    time.sleep(0.3)  # for the others to find the load

    load.may_end.set()

    assert [each.result() for each in readers] == ["slow"] * 6
    assert load.calls == 1
    assert cache.get("b", "labels", None) == "kept"


def test_one_caller_s_failure_is_not_passed_to_those_who_waited(pool):
    cache, load = SealedCache(), SlowLoad(error=PermissionError())
    first = loading(pool, cache, load)
    second = pool.submit(cache.get, "a", "labels", lambda: ("own", 1))

    load.may_end.set()

    assert isinstance(first.exception(), PermissionError)
    assert second.result() == "own"


def test_what_is_forgotten_while_it_loads_is_not_kept(pool):
    cache, load = SealedCache(), SlowLoad()
    slow = loading(pool, cache, load)

    cache.forget("a")
    load.may_end.set()

    assert slow.result() == "slow"
    assert cache.get("a", "labels", lambda: ("anew", 1)) == "anew"
