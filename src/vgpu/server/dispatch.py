"""Makes one call: converts its arguments, runs its Python function, and turns an error into a status."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vgpu.device.host import ApiCall
from vgpu.server.failures import status_of

if TYPE_CHECKING:
    from vgpu.server.binding import Binding
    from vgpu.server.thread import Thread


def call(binding: Binding, thread: Thread, message: bytes, offset: int) -> int:
    thread.binding = binding
    packed = binding.layout.unpack_from(message, offset)
    arguments = [packed[position] for position in binding.positions]
    hooks = thread.session.api_hooks
    if not hooks or not binding.is_programs_own:
        return _run(binding, thread, arguments)[0]
    hooks = list(hooks)  # the call may add or remove one
    seen = ApiCall(binding.name, thread.number, tuple(arguments))
    for hook in hooks:
        hook.entered(seen)
    result, reason = _run(binding, thread, arguments)
    for hook in reversed(hooks):
        hook.left(seen, result, reason)
    return result


def _run(binding: Binding, thread: Thread, arguments: list[object]) -> tuple[int, str]:
    """The call's result and, if it failed, the reason."""
    try:
        for index, convert in binding.conversions:
            arguments[index] = convert(thread, arguments[index])
        value = binding.function(thread, *arguments)
        return thread.client.intern(value) if isinstance(value, str) else value or 0, ""
    except Exception as error:
        status, reason = status_of(thread, error), str(error)
        for listener in list(thread.session.error_listeners.values()) if reason else ():
            listener(f"{binding.plain_name}: {reason}")
        return status if binding.returns_status else 0, reason
