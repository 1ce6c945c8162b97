"""The socket to one of the program's threads."""

import socket
import threading

from vgpu.device.status import DeviceError, Status
from vgpu.server import protocol
from vgpu.server.protocol import Order


class ProgramEnded(DeviceError):
    def __init__(self) -> None:
        super().__init__(Status.NOT_INITIALIZED, "the program has ended")


class Channel:
    """A socket to one thread of the program, which obeys orders while it waits."""

    def __init__(self, descriptor: int) -> None:
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET, 0, descriptor)
        self._lock = threading.Lock()

    def order(self, kind: Order, *words: int, payload: bytes = b"", descriptor: int | None = None) -> int:
        """Returns the result: for GIVE_DESCRIPTOR, the descriptor in this process, or -1."""
        with self._lock:
            self.send_order(kind, *words, payload=payload, descriptor=descriptor)
            result, received = self.receive_result()
        return received if kind is Order.GIVE_DESCRIPTOR else result

    def send_order(self, kind: Order, *words: int, payload: bytes = b"", descriptor: int | None = None) -> None:
        unsigned = [word % (1 << 64) for word in words]
        message = protocol.ORDER.pack(kind, 0, *unsigned, *[0] * (7 - len(words))) + payload
        try:
            socket.send_fds(self.socket, [message], [] if descriptor is None else [descriptor])
        except ConnectionError:
            raise ProgramEnded from None

    def receive_result(self) -> tuple[int, int]:
        """Of the oldest order that is unanswered, with the descriptor that came along, or -1."""
        try:
            answer, descriptors, _, _ = socket.recv_fds(self.socket, protocol.RESULT.size, 1)
        except ConnectionError:
            raise ProgramEnded from None
        if len(answer) != protocol.RESULT.size:
            raise ProgramEnded
        return protocol.RESULT.unpack(answer)[0], descriptors[0] if descriptors else -1
