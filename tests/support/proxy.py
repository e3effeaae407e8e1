"""Proxies on loopback that lose replies, or stand for a company's own."""

import base64
import socket
import threading
from contextlib import suppress

from tests.support.servers import HOST


class Listener:
    """Gives each connection to `serve`, on a thread of its own."""

    def __init__(self, serve):
        self._serve, self._listener = serve, socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._run, args=(client,), daemon=True).start()

    def _run(self, client):
        with suppress(OSError), client:
            self._serve(client)

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *exception):
        _hang_up(self._listener)
        self._listener.close()


class Proxy(Listener):
    """Can lose or hold back the replies that pass through it."""

    def __init__(self, port):
        super().__init__(self._pass_on)
        self._port = port
        self._sockets, self._traps, self._closed = set(), [], threading.Event()

    def lose_reply(self, marker, after_seconds=0):
        """Hang up instead of passing on the reply to the next request that holds `marker`.

        Returns an event that is set once the server has sent that reply.
        """
        sprung = threading.Event()
        self._traps.append((marker, after_seconds, sprung))
        return sprung

    def _pass_on(self, client):
        with socket.create_connection((HOST, self._port)) as server:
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

    def __exit__(self, *exception):
        self._closed.set()
        super().__exit__(*exception)
        for each in list(self._sockets):
            _hang_up(each)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


def relay(client, port, first=b""):
    """Passes bytes both ways until either end hangs up."""

    def copy(source, target):
        with suppress(OSError):
            while piece := source.recv(1 << 16):
                target.sendall(piece)
        _hang_up(target)

    with socket.create_connection((HOST, port)) as server:
        server.sendall(first)
        threading.Thread(target=copy, args=(server, client), daemon=True).start()
        copy(client, server)


class ForwardProxy(Listener):
    """What HTTPS_PROXY names. Whatever host is asked for, it reaches only `port` on loopback."""

    def __init__(self, port, login=""):
        super().__init__(self._forward)
        self._port, self._login, self.heads = port, base64.b64encode(login.encode()), []

    def _forward(self, client):
        self.heads.append(head := client.recv(1 << 16))
        if self._login not in head:
            client.sendall(b"HTTP/1.1 407 Login\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        elif head.startswith(b"CONNECT"):
            client.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
            relay(client, self._port)
        else:
            relay(client, self._port, head)
