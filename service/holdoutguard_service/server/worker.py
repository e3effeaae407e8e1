"""gunicorn's threaded worker, changed so that a slow client delays nobody else.

An idle connection waits in the poller, with no thread. One that is in mid-request has a thread, of
which there are plenty, and loses it once it stalls. `http.lanes` limits what runs at once.
"""

import ctypes
import os
import resource
import selectors
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from gunicorn import http, util
from gunicorn.http.body import LengthReader
from gunicorn.sock import ssl_wrap_socket
from gunicorn.workers.gthread import TConn, ThreadWorker

STALL_SECONDS = 60
READY_THREADS = 48
_THREAD_LIFE_SECONDS = 60
_OWN_FILES = 64
_M_ARENA_MAX = -8  # from malloc.h
# A small query gives up the GIL a dozen times, and by default waits 5 ms each time to get it back.
_SWITCH_SECONDS = 0.001


class _Connection(TConn):  # type: ignore[misc]
    sock: socket.socket
    initialized: bool

    def init(self) -> None:
        """Runs before each request. Unlike SO_RCVTIMEO, this timeout also holds under TLS."""
        self.sock.settimeout(STALL_SECONDS)
        if not self.initialized:
            self.initialized = True
            if self.cfg.is_ssl:
                self.sock = ssl_wrap_socket(self.sock, self.cfg)  # the first read shakes hands
            self.parser = http.get_parser(self.cfg, self.sock, self.client)

    def close(self, graceful: bool = False) -> None:
        """A graceful close waits for the client, which the poller's thread must never do."""
        super().close()


class Worker(ThreadWorker):  # type: ignore[misc]
    worker_connections: int
    tpool: ThreadPoolExecutor

    def init_process(self) -> None:
        sys.setswitchinterval(_SWITCH_SECONDS)
        # glibc would give threads their own heaps, each keeping what its largest request used.
        with suppress(AttributeError):
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
        # Each connection is a file, and its thread may have one more, to Redis.
        files = _allow_open_files(2 * self.worker_connections + _OWN_FILES)
        self.worker_connections = min(self.cfg.worker_connections, (files - _OWN_FILES) // 2)
        self.max_keepalived = self.worker_connections
        self._renew_threads_at = time.monotonic() + _THREAD_LIFE_SECONDS
        super().init_process()

    def get_thread_pool(self) -> ThreadPoolExecutor:
        """With some threads ready: under load, starting one holds up the poller for 20 ms."""
        pool: ThreadPoolExecutor = super().get_thread_pool()
        all_started = threading.Barrier(READY_THREADS)
        for _ in range(READY_THREADS):
            pool.submit(all_started.wait)
        return pool

    def accept(self, listener: socket.socket) -> None:
        """A new connection counts as idle until it sends something."""
        try:
            client, address = listener.accept()
        except (BlockingIOError, ConnectionAbortedError):  # another worker took it, or it left
            return
        self.nr_conns += 1
        if self.nr_conns >= self.worker_connections and self.keepalived_conns:
            self.keepalived_conns[0].timeout = 0  # the longest idle makes way
        conn = _Connection(self.cfg, client, address, listener.getsockname())
        conn.data_ready = True
        conn.set_timeout()
        self.keepalived_conns.append(conn)
        self.poller.register(
            client, selectors.EVENT_READ, partial(self.on_client_socket_readable, conn)
        )

    def handle(self, conn: Any) -> Any:
        keep_alive = super().handle(conn)
        if not keep_alive:
            util.close_graceful(conn.sock)
        return keep_alive

    def handle_request(self, req: Any, conn: Any) -> Any:
        if isinstance(req.body.reader, LengthReader):
            req.body.readinto = partial(_read_into, req.body, conn.sock)
        return super().handle_request(req, conn)

    def notify(self) -> None:
        """A pool never shrinks. A new one ends a burst's threads and Redis connections."""
        super().notify()
        if time.monotonic() > self._renew_threads_at:
            self._renew_threads_at = time.monotonic() + _THREAD_LIFE_SECONDS
            self.tpool.shutdown(wait=False)  # its requests go on
            self.tpool = self.get_thread_pool()

    def handle_quit(self, sig: int, frame: Any) -> None:
        """Left to the poller: a signal may interrupt `submit` while it holds the pool's lock."""
        self.method_queue.defer(super().handle_quit, sig, frame)

    def is_parent_alive(self) -> bool:
        """An orphan goes at once, to free the port for the next start. Its clients will retry."""
        if not super().is_parent_alive():
            os._exit(1)
        return True


def _allow_open_files(wanted: int) -> int:
    """Raises the soft limit towards `wanted`, and returns how many of those are allowed."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    with suppress(ValueError, OSError):
        most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def _read_into(body: Any, connection: socket.socket, target: bytearray | memoryview) -> int:
    """Straight from the socket. gunicorn's own `read` copies each byte five times or more."""
    reader, buffer = body.reader, memoryview(target)  # a bytearray's slice would be a copy
    wanted = buffer[: reader.length]
    held = body.buf.tell() or min(len(reader.unreader.buf.getbuffer()), len(wanted))
    if held:
        piece = body.read(min(held, len(buffer)))
        buffer[: len(piece)] = piece
        return len(piece)
    try:
        count = connection.recv_into(wanted) if wanted else 0
    except OSError:
        body.failed = True  # as `read` marks it, so that the connection is not used again
        raise
    reader.length -= count
    return count
