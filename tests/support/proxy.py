"""A TCP proxy on loopback that can lose or hold back the replies that pass through it."""

import socket
import threading
from contextlib import suppress

from tests.support.servers import HOST


class Proxy:
    def __init__(self, port):
        self._port, self._listener = port, socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]
        self._sockets, self._traps, self._closed = set(), [], threading.Event()

    def lose_reply(self, marker, after_seconds=0):
        """Hang up instead of passing on the reply to the next request that holds `marker`.

        Returns an event that is set once the server has sent that reply.
        """
        sprung = threading.Event()
        self._traps.append((marker, after_seconds, sprung))
        return sprung

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(client,), daemon=True).start()

    def _serve(self, client):
        with suppress(OSError), client, socket.create_connection((HOST, self._port)) as server:
            self._sockets |= {client, server}
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            armed = []
            replies = threading.Thread(target=self._pass_replies, args=(server, client, armed))
            replies.start()
            with suppress(OSError):
                while request := client.recv(1 << 16):
                    with suppress(IndexError):
                        if self._traps[0][0] in request:
                            armed.append(self._traps.pop(0))
                    server.sendall(request)
            _hang_up(server)
            replies.join()
            self._sockets -= {client, server}

    def _pass_replies(self, server, client, armed):
        with suppress(OSError):
            while reply := server.recv(1 << 16):
                if armed:
                    _, after_seconds, sprung = armed.pop()
                    sprung.set()
                    self._closed.wait(after_seconds)
                    break
                client.sendall(reply)
        self._traps += armed
        _hang_up(client)

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._closed.set()
        for each in (self._listener, *self._sockets):
            _hang_up(each)
        self._listener.close()


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
