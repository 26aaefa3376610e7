"""A standalone script for the sandbox: forward a loopback port to the credential proxy's socket, and exec the agent."""

import os
import socket
import sys
import threading
from contextlib import suppress

_BUFFER_SIZE = 65536


def _copy_stream(source: socket.socket, destination: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(_BUFFER_SIZE):
            destination.sendall(data)
        destination.shutdown(socket.SHUT_WR)


def _forward_connection(client: socket.socket, socket_path: str) -> None:
    with client, socket.socket(socket.AF_UNIX) as proxy:
        proxy.connect(socket_path)
        threading.Thread(target=_copy_stream, args=(client, proxy), daemon=True).start()
        _copy_stream(proxy, client)


def main(port: str, socket_path: str, *argv: str) -> None:
    """Replace this process with `argv`, while a child process forwards `port` to `socket_path`."""
    with socket.create_server(("127.0.0.1", int(port))) as server:
        if os.fork():
            os.execvp(argv[0], argv)
        os.closerange(0, 3)
        while True:
            threading.Thread(target=_forward_connection, args=(server.accept()[0], socket_path), daemon=True).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
