"""TCP servers on loopback, for the sources that connect to one."""

import contextlib
import socket
import struct
import threading
import time

import wire


class Server:
    """Gives each connection to the next of `handlers`, and then accepts no more."""

    def __init__(self, port, *handlers):
        self.listener = socket.create_server(("127.0.0.1", port))
        self.listener.settimeout(60)
        self.thread = threading.Thread(target=self.serve, args=handlers, daemon=True)
        self.thread.start()

    def serve(self, *handlers):
        with self.listener:
            for handler in handlers:
                with contextlib.suppress(OSError), self.listener.accept()[0] as connection:
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    handler(connection)

    def join(self):
        self.thread.join(60)
        assert not self.thread.is_alive()


def sends(*parts):
    """A handler. A number among the parts is a pause, in seconds."""

    def handle(connection):
        for part in parts:
            connection.sendall(part) if isinstance(part, bytes) else time.sleep(part)

    return handle


class Dongle:
    """A handler that behaves as rtl_tcp does, with a tone at 100.01 MHz, for a minute at most."""

    BUFFER = 131072

    def __init__(self, buffers=2000):
        self.buffers, self.commands = buffers, []

    def __call__(self, connection):
        settings = {1: 99_950_000, 2: 2_048_000, 4: 0}
        connection.sendall(b"RTL0" + struct.pack(">II", 5, 29))
        for _ in range(self.buffers):
            level = 0.25 * 10 ** (settings[4] / 200)
            x = wire.tone(self.BUFFER, (100.01e6 - settings[1]) / settings[2], level)
            time.sleep(0.03)
            with contextlib.suppress(BlockingIOError):
                received = connection.recv(5000, socket.MSG_DONTWAIT)
                self.commands += struct.iter_unpack(">Bi", received)
                settings |= self.commands
            connection.sendall(wire.pack("cu8", wire.codes_of("ci8", x) + 128))
        connection.sendall(b"\x80")
