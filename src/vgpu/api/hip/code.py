"""The calls that clang's start-up code makes, and reading device code."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vgpu.api.cuda import registration
from vgpu.api.hip.library import hip
from vgpu.device.memory import Kind
from vgpu.device.memory.address_space import view
from vgpu.device.status import DeviceError, NotDone, Status
from vgpu.device.work.modules import Image, Module, Resources
from vgpu.errors import InvalidCode
from vgpu.findings.records import Cause
from vgpu.server.registry import Binary, binaries
from vgpu.server.thread import Thread
from vgpu.server.types import Pointer, Size, Text, UInt

if TYPE_CHECKING:
    from vgpu.amdgpu.bundle import Read
    from vgpu.device.context import Context
    from vgpu.profiles import Profile

WRAPPER_MAGIC = b"FPIH"
ATTACH_GLOBAL = 1


def image_of(read: Read, profile: Profile) -> Image:
    from vgpu.amdgpu.bundle import Bundle
    from vgpu.amdgpu.isa import isa_of
    from vgpu.amdgpu.module import AmdModule

    isa_of(profile.target)
    bundle = Bundle(read)
    data = bundle.code_for(profile.target)
    if data is None:
        raise NotDone(
            Status.NO_CODE_FOR_DEVICE,
            f"the program has code for {', '.join(bundle.targets) or 'no AMD GPU'}, and {profile.name} is "
            f"{profile.target}. Build it with --offload-arch={profile.target}, or choose another --gpu.",
            Cause.NO_CODE,
        )
    code = AmdModule(data)

    def resources(name: str, assemble: bool) -> Resources:
        return Resources(code.kernel(name).registers, code.kernel(name).private_bytes)

    return Image(code, profile.capability, resources, code.find_symbol)


def image_at(thread: Thread, address: int) -> Image:
    """Of a bundle, a code object, or the wrapper that points to one."""
    client = thread.client
    start = client.read_pointer(address + 8) if client.read(address, 4) == WRAPPER_MAGIC else address

    def read(offset: int, size: int) -> bytes:
        try:
            return client.read(start + offset, size)
        except DeviceError:
            raise InvalidCode("the device code is cut short or damaged; build or copy the program again.") from None

    return image_of(read, thread.system.profile)


class HipBinary(Binary):
    """Device code reaches a managed variable through a pointer of the same name, which the runtime sets."""

    vendor = "amd"

    def __init__(self, wrapper: int) -> None:
        super().__init__(lambda thread: image_at(thread, wrapper))
        self.managed_addresses: dict[str, int] = {}

    def load(self, thread: Thread, context: Context, image: Image) -> Module:
        module = Module(context, image)
        for name, address in self.managed_addresses.items():
            if image.find_part(name):
                view(module.variable(name).local, 8)[:] = address.to_bytes(8, "little")
        return module


@hip.entry("__hipRegisterFatBinary", deferred=True)
def register_binary(thread: Thread, wrapper: Pointer) -> None:
    binaries.of(thread).setdefault(wrapper, HipBinary(wrapper))
    thread.session.vendors_with_code.add("amd")


hip.entry("__hipUnregisterFatBinary", deferred=True)(registration.unregister_binary)
hip.entry("__hipRegisterFunction", deferred=True)(registration.register_kernel)
hip.entry("__hipRegisterVar", "__hipRegisterTexture", "__hipRegisterSurface", deferred=True)(
    registration.register_variable
)


@hip.entry("__hipRegisterManagedVar")
def register_managed(
    thread: Thread, wrapper: Pointer, pointer: Pointer, initial: Pointer, name: Text, size: Size, alignment: UInt
) -> None:
    """The host may use the variable before any other call, so it is made at once."""
    memory, binary = thread.system.memory, binaries.of(thread)[wrapper]
    assert isinstance(binary, HipBinary)
    allocation = memory.create(Kind.MANAGED, max(size, 1), thread.context, None, alignment)
    allocation.name, allocation.flags = name or "", ATTACH_GLOBAL
    view(allocation.local, size)[:] = thread.client.read(initial, size)
    memory.add(allocation)
    binary.managed_addresses[allocation.name] = allocation.address
    thread.client.write(pointer, allocation.address.to_bytes(8, "little"))
