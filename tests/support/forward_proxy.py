"""An HTTP and SOCKS5 proxy on loopback. Whatever host is asked for, it connects to one port."""

import selectors
import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit

_SOCKS5 = b"\x05"


class ForwardProxy(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target = ("127.0.0.1", target_port)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.hosts = []  # one for each connection

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseRequestHandler):
    def handle(self):
        client, first = self.request, self.request.recv(65536)
        if first.startswith(_SOCKS5):
            client.sendall(_SOCKS5 + b"\0")
            # A version, a command, a zero, the kind of address, a name's length, the name, a port.
            host, first = client.recv(65536)[5:-2].decode(errors="replace"), b""
            client.sendall(_SOCKS5 + b"\0\0\x01" + bytes(6))
        else:
            url = first.split()[1].decode()
            host = urlsplit(url).hostname or url
            first = first.replace(url.encode(), urlsplit(url).path.encode(), 1)
        self.server.hosts.append(host)
        with (
            socket.create_connection(self.server.target) as target,
            selectors.DefaultSelector() as selector,
            suppress(ConnectionError),
        ):
            target.sendall(first)
            selector.register(client, selectors.EVENT_READ, target)
            selector.register(target, selectors.EVENT_READ, client)
            while True:
                for ready, _ in selector.select():
                    if not (data := ready.fileobj.recv(65536)):
                        return
                    ready.data.sendall(data)
