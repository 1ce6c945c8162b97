"""Device code that is loaded into a context: its variables and its kernels."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from vgpu.device.limits import CachePreference
from vgpu.device.memory import Allocation, Kind
from vgpu.device.memory.address_space import view
from vgpu.device.services.calls import Services, services_for
from vgpu.device.status import DeviceError, Status
from vgpu.engine.launch import LoadedKernel
from vgpu.errors import InvalidCode
from vgpu.profiles import occupancy

if TYPE_CHECKING:
    from vgpu.device.work.streams import StreamContext
    from vgpu.ir.code_module import CodeModule
    from vgpu.ir.module import Dim3, Variable

ASSUMED_REGISTERS = 32


class Resources(NamedTuple):
    """What a kernel uses once it is machine code."""

    registers: int
    local_bytes: int
    known: bool = True  # False for a guess


class Image:
    """Device code for one kind of GPU. Any number of contexts can load it."""

    def __init__(
        self,
        code: CodeModule,
        architecture: int = 0,
        resources: Callable[[str, bool], Resources | None] = lambda name, assemble: None,
        find_part: Callable[[str], tuple[str, int, int] | None] = lambda name: None,
    ) -> None:
        """`resources(kernel, assemble)` may take seconds to run an assembler, but only if `assemble` is set.

        `find_part(name)` gives the variable of the code that holds one of the program's, its offset and its size.
        """
        self.code = code
        self.architecture = architecture
        self.resources = resources
        self.find_part = find_part
        self.services: Services = {}  # the device runtime, if the code calls it
        self.managed: dict[str, Allocation] = {}  # managed variables, which all GPUs share

    @cached_property
    def kernels_by_address(self) -> dict[int, str]:
        return {self.code.function_addresses[name]: name for name in self.code.kernel_names}


class Module:
    def __init__(self, context: StreamContext, image: Image) -> None:
        self.context = context
        self.image = image
        self.handle = 0
        self.generation = context.generation
        for observer in context.all_streams.observers:
            observer.code_found(image.code)
        self.functions: dict[str, Function] = {}
        self.variables = dict(image.managed)
        fresh = [variable for variable in image.code.variables if variable.name not in image.managed]
        for variable in fresh:
            self.variables[variable.name] = self._allocate(variable)
        self.addresses = {name: allocation.address for name, allocation in self.variables.items()}
        for variable in fresh:
            self._initialise(variable)
            context.system.memory.add(self.variables[variable.name])

    def _allocate(self, variable: Variable) -> Allocation:
        kind = Kind.MANAGED if variable.managed else Kind.VARIABLE
        memory = self.context.system.memory
        allocation = memory.create(kind, max(variable.size, 1), self.context, None, variable.alignment)
        allocation.name = variable.name
        allocation.writable = not variable.constant
        if variable.managed:
            self.image.managed[variable.name] = allocation
        return allocation

    def _initialise(self, variable: Variable) -> None:
        if not variable.initial and not variable.relocations:
            return
        data = view(self.variables[variable.name].local, variable.size)
        data[: len(variable.initial)] = variable.initial
        for offset, symbol, addend in variable.relocations:
            target = self.addresses.get(symbol) or self.image.code.function_addresses.get(symbol)
            if target is None:
                raise InvalidCode(f"the initial value of {variable.name} needs {symbol}, which is not defined")
            data[offset : offset + 8] = ((target + addend) % (1 << 64)).to_bytes(8, "little")

    @property
    def constant_bytes(self) -> int:
        return sum(variable.size for variable in self.image.code.variables if variable.constant)

    def variable(self, name: str) -> Allocation:
        if part := self.image.find_part(name):
            holder, offset, size = part
            whole, memory = self.variables[holder], self.context.system.memory
            return memory.describe(whole.kind, whole.address + offset, size, whole.local + offset, self.context, None)
        if name not in self.variables:
            raise DeviceError(Status.NOT_FOUND, f"the module has no variable {name}")
        return self.variables[name]

    def function(self, name: str) -> Function:
        if name not in self.functions:
            if name not in self.image.code.kernel_names:
                raise DeviceError(Status.NOT_FOUND, f"the module has no kernel {name}")
            self.functions.setdefault(name, Function(self, name))
        return self.functions[name]

    def unload(self) -> None:
        """Its kernels must have ended. Managed variables stay, since other contexts may use them."""
        self.context.system.host.revoke_permits()
        for allocation in self.variables.values():
            if allocation.kind is Kind.VARIABLE:
                self.context.system.memory.free(allocation)


class Function:
    """A kernel, with the attributes that the program has set on it."""

    def __init__(self, module: Module, name: str) -> None:
        code, gpu = module.image.code, module.context.gpu
        self.module = module
        self.name = name
        self.handle = 0
        self.key = 0  # its host stub or kernel handle, if it was found by one
        self.signature = code.signature(name)
        services = services_for(module.context, module.image.services)
        self.kernel = LoadedKernel(code, name, module.addresses, gpu.hardware, services)
        self.max_dynamic_shared = max(gpu.profile.shared_per_block - self.signature.shared_bytes, 0)
        self.shared_carveout = -1
        self.cache_preference = CachePreference.NONE
        self.required_cluster: Dim3 = self.signature.required_cluster or (0, 0, 0)
        self.any_cluster_size = 0
        self.cluster_policy = 0
        self.set_directly: set[Hashable] = set()  # the attributes that its library's kernel no longer decides

    @cached_property
    def library_kernel(self) -> Function:
        """Holds the attributes that were set on the library's kernel, which this function inherits."""
        return Function(self.module, self.name)

    @cached_property
    def known_resources(self) -> Resources | None:
        """From machine code for this GPU that came with the program.

        Beside another architecture's PTX, that may have been built for smaller blocks, and then tells nothing.
        """
        found, threads = self.module.image.resources(self.name, False), self.signature.max_threads
        fits = (
            found
            and occupancy.block_limits(self.module.context.gpu.profile, threads or 1, found.registers, 0).registers
        )
        return found if fits else None

    @property
    def has_resources(self) -> bool:
        """Whether `resources` can be read without asking the assembler."""
        return "resources" in vars(self) or self.known_resources is not None

    @cached_property
    def resources(self) -> Resources:
        """Failing that, from the vendor's assembler; failing that too, a typical figure."""
        found = self.known_resources or self.module.image.resources(self.name, True)
        return found or Resources(ASSUMED_REGISTERS, self.signature.local_bytes, known=False)
