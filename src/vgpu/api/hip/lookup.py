"""Finding HIP's entry points by name, as Triton does."""

from vgpu.api.cuda.driver.lookup import FOUND, NO_SUCH_SYMBOL, PER_THREAD_STREAMS, Streams
from vgpu.api.hip.library import hip
from vgpu.device.status import require
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref, Text

_SONAME = "libamdhip64.so.7"  # it has every name
_FIRST_WITH_NEW_PROPERTIES = 600  # the smaller of the two ways to write version 6


@hip.entry
def hipGetProcAddress(
    thread: Thread, name: Text, function: Out[Pointer], version: Int, flags: Streams, outcome: Ref[Int]
) -> None:
    require(name, "the name is null or empty")
    suffixes = ["_spt"] if flags & PER_THREAD_STREAMS else []
    suffixes += ["R0600"] if version >= _FIRST_WITH_NEW_PROPERTIES else []
    addresses = (thread.client.symbol(f"{name}{suffix}", _SONAME) for suffix in (*suffixes, ""))
    address = next(filter(None, addresses), 0)
    function.set(address)
    outcome.set_if_given(FOUND if address else NO_SUCH_SYMBOL)
    require(address, "there is no such function")
