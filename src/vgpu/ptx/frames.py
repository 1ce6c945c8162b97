"""Gives the names inside one running copy of a function their meaning."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from vgpu.alignment import align_up
from vgpu.ir.attributes import Access, ArrayInSpace
from vgpu.ir.function_builder import FunctionBuilder
from vgpu.ir.module import Target
from vgpu.ir.nodes import Block, Kernel, Node
from vgpu.ir.ops import ARRAY
from vgpu.ir.spaces import Array, Space
from vgpu.ir.specials import Special
from vgpu.ir.values import U32, U64, Type, Value, join
from vgpu.ptx.code import Code
from vgpu.ptx.index import Global, Routine
from vgpu.ptx.linker import Program, SharedLayout, parameter_offsets
from vgpu.ptx.syntax import TYPE_BITS, Declaration, Scope
from vgpu.ptx.tokens import Malformed

STACK_ALIGNMENT = 16
_ARENA_BYTES, _RECURSIVE_ARENA_BYTES = 16384, 256  # for alloca


class Register:
    """Also the key of its IR variable. A vector register, or one of 128 bits, is made of `parts`."""

    __slots__ = ("bits", "constant", "parts", "written_once")

    def __init__(self, bits: int, lanes: int = 1, written_once: bool = False) -> None:
        self.bits = bits * lanes
        self.parts: list[Register] = []
        if lanes > 1 or bits > 64:
            part_bits = min(bits, 64)
            self.parts = [Register(part_bits) for _ in range(self.bits // part_bits)]
        # Handlers pick shorter code for constant operands, so constants must be seen across blocks before SSA exists.
        self.written_once = written_once
        self.constant: Value | None = None


class Argument:
    """A .param variable of a call, held in IR variables as 32-bit words: `(argument, index)` is the key of each."""

    __slots__ = ("declaration",)

    def __init__(self, declaration: Declaration) -> None:
        self.declaration = declaration


class Symbol(NamedTuple):
    """Something with an address."""

    space: Space
    offset: int  # the whole address, unless it is local or has a `linked_name`
    element_size: int = 1
    linked_name: str = ""
    alignment: int = 1
    array: Array | None = None


Binding = Register | Argument | Symbol


def word_count(declaration: Declaration) -> int:
    return -(-declaration.size // 4)


def to_words(value: Value) -> list[Value]:
    return value.split(U32) if value.bits > 32 else [value.unsigned.to(U32)]


class Lowering(Protocol):
    """What a function's instructions may ask of the lowering of their kernel."""

    program: Program
    entry: Routine
    target: Target
    kernel: Kernel
    shared: SharedLayout
    reserved_shared: int  # the bytes below the first shared variable

    def code_of(self, routine: Routine) -> Code: ...

    def shared_symbol(self, owner: Routine | Global, declaration: Declaration) -> Symbol: ...

    def is_tiny(self, routine: Routine) -> bool:
        """Whether a call costs about as much as the function does."""

    def call(self, caller: Frame, callee: Routine, words: list[Value], *, may_inline: bool) -> list[Value]:
        """The arguments and results are 32-bit words."""


class Frame:
    """One function, lowered either as an IR function of its own or inline in its `caller`."""

    def __init__(
        self, lowering: Lowering, routine: Routine, builder: FunctionBuilder, caller: Frame | None = None
    ) -> None:
        self.lowering = lowering
        self.routine = routine
        self.builder = builder
        self.code = lowering.code_of(routine)
        self.call_places = builder.source.lines if caller and builder.source else ()
        self.returns = Block()
        self.carry = Register(1)
        self.spills_parameters = False
        self._stack_top: int = caller._stack_top if caller else 0
        self._bindings: dict[Scope, dict[str, Binding | None]] = {scope: {} for scope in self.code.body.scopes}
        self._labels: dict[tuple[Scope, str], Block] = {}
        self.never_subnormal: set[Node] = set()  # results of .ftz instructions
        self.before_sign_change: dict[Node, Value] = {}  # for doubles, whose NaNs keep their sign
        self.factors: dict[int, list[Value]] = {}  # of each multiply that an add will fuse, by its index
        self._bind_memory()
        self.arena: Symbol | None = None
        self.arena_bytes = 0
        self.arena_used = Register(32)
        if self.code.allocates:
            self.arena_bytes = _RECURSIVE_ARENA_BYTES if lowering.program.is_recursive(routine) else _ARENA_BYTES
            self.arena = self.reserve(Declaration("alloca", "local", "b8", elements=self.arena_bytes))
            builder.write(self.arena_used, builder.constant(0, U32))

    def _bind_memory(self) -> None:
        """Done up front, so that the frames of inlined calls lie above all of this one."""
        outermost, *inner = self.code.body.scopes
        if self.routine.is_kernel:
            parameters = self.routine.header.prototype.parameters
            for each, offset in zip(parameters, parameter_offsets(self.routine), strict=False):
                self._bindings[outermost][each.name] = Symbol(Space.PARAMETER, offset, each.element_size)
        else:
            for name, each in outermost.variables.items():
                if each.space == "param" and name in self.code.addressed:
                    self._bindings[outermost][name] = self.reserve(each)
                    self.spills_parameters = True
        for scope in inner:
            for name, each in scope.variables.items():
                if each.space == "local":
                    self._bindings[scope][name] = self.reserve(each)

    def reserve(self, declaration: Declaration) -> Symbol:
        """Room in local memory."""
        alignment = max(declaration.alignment, 4)
        start = align_up(self._stack_top, min(alignment, STACK_ALIGNMENT))
        self._stack_top = start + align_up(declaration.size, 4) + max(alignment - STACK_ALIGNMENT, 0)
        function = self.builder.function
        function.local_bytes = max(function.local_bytes, self._stack_top)
        array = Array(declaration.name, start, align_up(declaration.size, 4))
        return Symbol(Space.LOCAL, start, declaration.element_size, alignment=alignment, array=array)

    def find(self, scope: Scope, name: str) -> Binding | None:
        bindings = self._bindings[scope]
        if name in bindings:
            return bindings[name]
        found: Binding | None
        if declaration := scope.own_variable(name):
            found = self._bind(declaration, name, is_parameter=scope.parent is None)
        else:
            found = self.find(scope.parent, name) if scope.parent else self._module_symbol(name)
        bindings[name] = found
        return found

    def _bind(self, declaration: Declaration, name: str, is_parameter: bool) -> Binding:
        if declaration.space == "reg":
            once = self.code.writes[name] == 1 and not is_parameter
            return Register(TYPE_BITS.get(declaration.type, 64), declaration.lanes, once)
        if declaration.space == "param":
            return Argument(declaration)
        if declaration.space == "shared":
            return self.lowering.shared_symbol(self.routine, declaration)
        raise Malformed(f"the .{declaration.space} variable {name} must be declared outside any function")

    def _module_symbol(self, name: str) -> Symbol | None:
        program = self.lowering.program
        found = program.find(self.routine.unit, name)
        if found is None:
            return None
        if not isinstance(found, Global):
            return Symbol(Space.GENERIC, program.function_addresses[found.name])
        declaration = found.declaration
        if declaration.space == "shared":
            return self.lowering.shared_symbol(found, declaration)
        if declaration.space not in ("global", "const"):
            raise Malformed(f"the .{declaration.space} variable {name} must be declared inside a function")
        space = Space.CONSTANT if declaration.space == "const" else Space.GLOBAL
        return Symbol(space, 0, declaration.element_size, found.name)

    def address_of(self, symbol: Symbol, offset: int = 0) -> Value:
        """In the symbol's own space: 32 bits for a local one, otherwise 64."""
        builder = self.builder
        if symbol.linked_name:
            return builder.symbol(symbol.linked_name) + offset
        if symbol.array and self.lowering.target.marks_arrays:
            start = self.address_of(symbol._replace(array=None))
            return start.apply(ARRAY, attr=ArrayInSpace(symbol.space, symbol.array)) + offset
        if symbol.space is not Space.LOCAL:
            return builder.constant(symbol.offset + offset, U64)
        base = builder.special(Special.LOCAL_BASE)
        if symbol.alignment > STACK_ALIGNMENT:
            return (base + (symbol.offset + symbol.alignment - 1) & -symbol.alignment) + offset
        return base + (symbol.offset + offset)

    def address_of_part(self, depot: Symbol, part: range) -> Value:
        """Of one of the variables that share a symbol in local memory. PTX does not give its name."""
        start = self.address_of(depot._replace(array=None), part.start)
        return start.apply(ARRAY, attr=ArrayInSpace(Space.LOCAL, Array("", depot.offset + part.start, len(part))))

    def label(self, scope: Scope, name: str) -> Block:
        owner = next((each for each in scope.chain() if name in each.labels), None)
        if owner is None:
            raise Malformed(f"there is no label {name}")
        if (owner, name) not in self._labels:
            self._labels[owner, name] = Block()
        return self._labels[owner, name]

    # Arguments and results cross a call as 32-bit words, wherever each side keeps them.

    def read_words(self, binding: Binding | None, count: int) -> list[Value]:
        builder = self.builder
        if isinstance(binding, Argument):
            return [builder.read((binding, index), U32) for index in range(count)]
        if isinstance(binding, Register):
            values = [builder.read(part, Type("u", part.bits)) for part in binding.parts or [binding]]
            return [word for value in values for word in to_words(value)]
        if binding is None:
            raise Malformed("an argument of the call is not declared")
        addresses = [self.address_of(binding, 4 * index) for index in range(count)]
        return [builder.load(Access(binding.space, 32), address)[0] for address in addresses]

    def write_words(self, binding: Binding | None, words: list[Value]) -> None:
        builder = self.builder
        if isinstance(binding, Argument):
            for index, word in enumerate(words):
                builder.write((binding, index), word)
        elif isinstance(binding, Register):
            for part in binding.parts or [binding]:
                count = -(-part.bits // 32)
                if len(words) < count:
                    raise Malformed("a register is wider than the value that the call passes")
                builder.write(part, join(*words[:count]).to(Type("u", part.bits)))
                words = words[count:]
        elif binding is None:
            raise Malformed("a result of the call is not declared")
        else:
            for index, word in enumerate(words):
                builder.store(Access(binding.space, 32), self.address_of(binding, 4 * index), [word])

    def receive(self, words: list[Value]) -> None:
        for declaration in self.routine.header.prototype.parameters:
            count = word_count(declaration)
            self.write_words(self.find(self.code.body.scopes[0], declaration.name), words[:count])
            words = words[count:]

    def results(self) -> list[Value]:
        outermost, results = self.code.body.scopes[0], self.routine.header.prototype.results
        return [word for each in results for word in self.read_words(self.find(outermost, each.name), word_count(each))]
