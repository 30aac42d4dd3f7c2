"""A TCP proxy on loopback that can cut connections, stall them and lose replies."""

import socket
import threading
from contextlib import suppress

_FRAME_HEADER_BYTES = 9
_DATA = 0


class FaultyProxy:
    """Forwards `address` to `target`, a "host:port" on loopback or the path of a Unix socket.

    `cut`, `stall`, `refuse` and `cut_after` work on any protocol. `drop_replies` reads HTTP/2
    frames, so it is for gRPC without TLS. `faults` counts the faults that were armed and struck.
    """

    def __init__(self, target):
        self.target = str(target)
        self.faults = 0
        self._lock = threading.Lock()
        self._flowing = threading.Event()
        self._flowing.set()
        self._refusing = self._closed = False
        self._replies_to_pass = self._replies_to_drop = 0
        self._bytes_until_cut = None
        self._sockets = set()
        self._threads = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self._start(self._accept)

    def cut(self):
        """Closes every open connection. New ones are served."""
        with self._lock:
            for connection in self._sockets:
                _shut(connection)

    def cut_after(self, reply_bytes):
        """Cuts a connection, once, when the server has sent this many more bytes."""
        self._bytes_until_cut = reply_bytes

    def drop_replies(self, count=1, *, after=0):
        """Lets `after` reply messages through, then cuts the connection instead of each of the next
        `count`. The server has done the work by then. A message is taken to fit one frame.
        """
        with self._lock:
            self._replies_to_pass, self._replies_to_drop = after, count

    def stall(self):
        """Holds all bytes, in both directions, until `resume`. Connections stay open."""
        self._flowing.clear()

    def refuse(self):
        """Acts as a server that is down, until `resume`."""
        self._refusing = True
        self.cut()

    def resume(self):
        self._refusing = False
        self._flowing.set()

    def close(self):
        self._closed = True
        socket.create_connection(("127.0.0.1", self.port)).close()  # Wakes `accept`.
        self._threads[0].join()
        self._listener.close()
        self.cut()
        self._flowing.set()
        for thread in self._threads:
            thread.join()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def _start(self, work, *arguments):
        thread = threading.Thread(target=work, args=arguments, daemon=True)
        self._threads.append(thread)
        thread.start()

    def _accept(self):
        while not self._closed:
            client, _ = self._listener.accept()
            if self._refusing or self._closed:
                client.close()
                continue
            try:
                server = self._connect()
            except OSError:
                client.close()
                continue
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._lock:
                self._sockets |= {client, server}
                if self._refusing:  # It began while this was connecting.
                    _shut(client)
                    _shut(server)
            self._start(self._serve, client, server)

    def _connect(self):
        if self.target.startswith("/"):
            server = socket.socket(socket.AF_UNIX)
            try:
                server.connect(self.target)
            except OSError:
                server.close()
                raise
            return server
        host, port = self.target.rsplit(":", 1)
        server = socket.create_connection((host, int(port)))
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return server

    def _serve(self, client, server):
        frames = _Frames()
        requests = threading.Thread(
            target=self._pump, args=(client, server, lambda data: (data, False)), daemon=True
        )
        requests.start()
        self._pump(server, client, lambda data: self._sabotage(data, frames))
        requests.join()
        with self._lock:
            self._sockets -= {client, server}
        client.close()
        server.close()

    def _pump(self, source, sink, sabotage):
        with suppress(OSError):
            while data := source.recv(65536):
                self._flowing.wait()
                data, then_cut = sabotage(data)
                sink.sendall(data)
                if then_cut:
                    break
        _shut(source)
        _shut(sink)

    def _sabotage(self, data, frames):
        """The part of the server's bytes to pass on, and whether to cut after it."""
        with self._lock:
            for _ in range(frames.count_data_frames(data)):
                if self._replies_to_pass:
                    self._replies_to_pass -= 1
                elif self._replies_to_drop:
                    self._replies_to_drop -= 1
                    self.faults += 1
                    return b"", True
            if self._bytes_until_cut is not None:
                if len(data) >= self._bytes_until_cut:
                    data, self._bytes_until_cut = data[: self._bytes_until_cut], None
                    self.faults += 1
                    return data, True
                self._bytes_until_cut -= len(data)
        return data, False


class _Frames:
    """Follows the frames of one direction of an HTTP/2 connection."""

    def __init__(self):
        self._header = b""
        self._body_left = 0

    def count_data_frames(self, data):
        count = position = 0
        while position < len(data):
            if self._body_left:
                taken = min(self._body_left, len(data) - position)
                self._body_left -= taken
            else:
                taken = _FRAME_HEADER_BYTES - len(self._header)
                self._header += data[position : position + taken]
                if len(self._header) == _FRAME_HEADER_BYTES:
                    self._body_left = int.from_bytes(self._header[:3])
                    count += self._header[3] == _DATA and self._body_left > 0
                    self._header = b""
            position += taken
        return count


def _shut(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
