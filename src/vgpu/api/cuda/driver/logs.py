"""The error log. Its messages are the reasons that `--trace` shows."""

from vgpu.api.cuda.driver.library import driver
from vgpu.api.cuda.runtime import runtime
from vgpu.device.status import require
from vgpu.server.thread import Thread
from vgpu.server.types import Pointer, Ref

ERROR_LEVEL = 0


@runtime.entry("cudaLogsRegisterCallback", versions=(13,))
def cuLogsRegisterCallback(thread: Thread, function: Pointer, data: Pointer, registered: Ref[Pointer]) -> None:
    require(function, "the function is null")
    client, key = thread.client, thread.session.new_handle()

    def tell(message: str) -> None:
        text = message.encode(errors="replace")
        address = client.allocate(text + b"\0")
        client.call_here(function, data, ERROR_LEVEL, address, len(text))
        client.call("free", address)

    thread.session.error_listeners[key] = tell
    registered.set_if_given(key)


@runtime.entry("cudaLogsUnregisterCallback", versions=(13,))
def cuLogsUnregisterCallback(thread: Thread, key: Pointer) -> None:
    require(thread.session.error_listeners.pop(key, None), "that callback is not registered")


driver.share(cuLogsRegisterCallback, "cuLogsRegisterCallback")
driver.share(cuLogsUnregisterCallback, "cuLogsUnregisterCallback")
