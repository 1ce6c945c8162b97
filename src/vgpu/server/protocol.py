"""The messages between the shim and the device process. shim/c/internal.h and transport.c hold the C side."""

import enum
import struct

from vgpu.settings.options import MOST_GPUS

MAX_PAYLOAD = 4096
MAX_MESSAGE = 1 << 14
PERMIT_SLOTS = 64
COPY_LIBRARY = "libvgpu-copy.so"  # both sides load it

HELLO = struct.Struct("<4Q")  # pid, address of the shared state, address of `environ`, forked after use
NEW_CHANNEL = struct.Struct("<I")  # its number
# entry, bytes posted so far, Python stack, stack depth, permit slot; then the stack and the arguments
REQUEST = struct.Struct("<QQQII")
ORDER = struct.Struct("<Ii7Q")  # kind, the thread's device, words; then a payload
RESULT = struct.Struct("<Q")
POST = struct.Struct("<IIQQ")  # size, kind, entry or permit, Python stack; then the arguments
# The epoch, whether to trace all calls, whether it is initialised, and then each GPU's active primary context.
SHARED_STATE = struct.Struct(f"<QII{MOST_GPUS}i")


class Order(enum.IntEnum):
    DONE = 0
    PRINT = 1
    CALL = 2
    FIND_SYMBOL = 3
    TAKE_DESCRIPTOR = 4
    GIVE_DESCRIPTOR = 5


# The kinds of post. A Python frame has its own stack as its key, and its caller's as its stack.
DEFERRED_CALL, PERMIT, LOGGED_CALL, PYTHON_FRAME = range(4)
