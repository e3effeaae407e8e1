"""Who waits for whom. A wait that would block shows as Unavailable, or as a future not yet done."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from flask import Flask, Response

from holdoutguard import Unavailable
from holdoutguard_service.http import lanes


@pytest.fixture
def lane(monkeypatch):
    monkeypatch.setattr(lanes, "_WAIT_SECONDS", 0.01)
    return lanes.Lane(slots=2, memory=100, waiting_bytes=10)


@pytest.mark.parametrize(("running", "refused"), [((1, 1), 1), ((60,), 1), ((1,), 60), ((999,), 1)])
def test_a_lane_runs_only_what_fits_its_slots_and_its_memory(lane, running, refused):
    with ExitStack() as stack:
        for memory in running:
            stack.enter_context(lane.running(memory))
        with pytest.raises(Unavailable, match="busy"), lane.running(refused):
            pass

    with lane.running(refused):
        pass


def test_one_slow_upload_of_any_size_holds_up_no_other(lane):
    with lane.receiving() as slow:
        slow(500)
        for _ in range(3):
            with lane.receiving() as other:
                other(500)
                other(500)
        with lane.receiving() as second, lane.receiving() as third:
            second(11)
            with pytest.raises(Unavailable, match="busy"):
                third(1)
            second(500)
            slow(1)


def test_uploads_that_together_overflow_a_lane_all_get_through(rng):
    lane = lanes.Lane(slots=2, memory=100, waiting_bytes=10)
    inside, peaks, together = [], [], threading.Barrier(12)

    def request(size):
        together.wait()
        with lane.receiving() as count:
            for _ in range(size):
                count(1)
                time.sleep(0)
            with lane.running(size):
                inside.append(size)
                time.sleep(0.002)
                peaks.append((len(inside), sum(inside)))
                inside.remove(size)

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(request, rng.integers(5, 90, 12).tolist()))

    assert len(peaks) == 12
    assert all(count <= 2 and memory <= 100 for count, memory in peaks)


def test_readers_of_the_log_take_turns_and_one_that_stops_reading_holds_none():
    app, inside, release = Flask("test"), threading.Semaphore(0), threading.Event()
    app.add_url_rule("/audit", "page", lambda: inside.release() or str(release.wait(30)))
    app.add_url_rule("/audit/export", "export", lambda: Response(iter([b"a", b"b"])))
    app.add_url_rule("/budget", "budget", lambda: "free")
    lanes.queue_log_readers(app)
    unread = [app.test_client().get("/audit/export") for _ in range(5)]

    with ThreadPoolExecutor(3) as pool:
        pages = [pool.submit(app.test_client().get, "/audit") for _ in range(3)]
        assert [inside.acquire(timeout=each) for each in (30, 30, 0.05)] == [True, True, False]
        assert app.test_client().get("/budget").text == "free"
        release.set()

    assert [each.result().text for each in pages] == ["True"] * 3
    assert [each.text for each in unread] == ["ab"] * 5
