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
REQUEST = struct.Struct("<QQII")  # entry, bytes posted so far, stack depth, permit slot; then the stack and arguments
ORDER = struct.Struct("<Ii7Q")  # kind, the thread's device, words; then a payload
RESULT = struct.Struct("<Q")
POST = struct.Struct("<IIQ")  # size, kind, entry or permit; then the arguments
# The epoch, whether to trace all calls, whether it is initialised, and then each GPU's active primary context.
SHARED_STATE = struct.Struct(f"<QII{MOST_GPUS}i")


class Order(enum.IntEnum):
    DONE = 0
    PRINT = 1
    CALL = 2
    FIND_SYMBOL = 3
    TAKE_DESCRIPTOR = 4
    GIVE_DESCRIPTOR = 5


DEFERRED_CALL, PERMIT = range(2)
