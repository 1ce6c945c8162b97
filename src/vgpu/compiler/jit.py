"""Turns LLVM text into code in this process, through the cache."""

from __future__ import annotations

import ctypes
import functools
import os
import platform
import sys
import threading
from collections.abc import Callable
from typing import NamedTuple

import llvmlite
import llvmlite.binding as llvm

from vgpu.compiler.activity import compiling
from vgpu.compiler.cache import Cache, digest, fingerprint
from vgpu.errors import Unsupported
from vgpu.native import bounds
from vgpu.native.functions import NativeFunction

_OWN_FOLDERS = ("engine", "compiler", "runtime", "ir", "native")  # all compiled code depends on their source


class Unit(NamedTuple):
    """Machine code, and the native functions that it calls."""

    code: bytes
    exports: tuple[str, ...]
    natives: tuple[NativeFunction, ...] = ()


class Jit:
    def __init__(self, cache: Cache | None = None) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        # By default CodeGenPrepare starts over after most changes, which is quadratic in a kernel's length.
        llvm.set_option("vgpu", "-cgpp-huge-func=0")
        # So is the register allocator's splitting of a value that lives through hundreds of blocks.
        llvm.set_option("vgpu", "-grow-region-complexity-budget=300")
        features = llvm.get_host_cpu_features()
        if platform.machine() == "x86_64" and not (features.get("f16c") and features.get("fma")):
            raise Unsupported("this processor lacks the FMA and F16C instructions, which vgpu needs on x86-64")
        self.cache = cache or Cache()
        self.lock = threading.RLock()
        self._cpu, self._features = llvm.get_host_cpu_name(), features.flatten()
        # JITLink keeps an object's sections within reach of each other, which MCJIT's loader does not.
        self._linker = llvm.create_lljit_compiler(use_jit_link=True)
        self._libraries: list[llvm.ResourceTracker] = []  # code stays loaded while these live
        self._machines: dict[int, llvm.TargetMachine] = {}
        self.addresses: dict[str, int] = {}
        self._checks_bounds = bounds.is_wanted()
        self._build = digest(
            llvmlite.__version__, self._cpu, self._features, self._checks_bounds, fingerprint(*_OWN_FOLDERS)
        )

    def _new_machine(self, level: int) -> llvm.TargetMachine:
        target = llvm.Target.from_default_triple()
        # Objects may land far apart, and calls between them then go through stubs that the loader makes.
        return target.create_target_machine(self._cpu, self._features, opt=level, reloc="pic", codemodel="small")

    def key(self, *parts: object) -> str:
        return digest(self._build, *parts)

    def compile(self, text: str, optimize: str = "", level: int = 1, sink: bool = True) -> bytes:
        """`optimize` is empty for code that we wrote tightly ourselves, else "scalar" or "vector".

        `sink` lets LLVM move an instruction down to the block that first needs its result.
        """
        with self.lock:
            if level not in self._machines:
                self._machines[level] = self._new_machine(level)
            machine = self._machines[level]
            module = llvm.parse_assembly(text)
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
            module.verify()
            if optimize:
                tuning = llvm.create_pipeline_tuning_options(speed_level=2)
                tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_unrolling = optimize == "vector"
                builder = llvm.create_pass_builder(machine, tuning)
                builder.getModulePassManager().run(module, builder)
            llvm.set_option("vgpu", f"-disable-machine-sink={int(not sink)}")
            return machine.emit_object(module)

    def key_of(self, unit: Unit) -> str:
        """Changes with the source of the native functions that the unit calls, which may have other parameters now."""
        return self.key(unit.exports, [_source_of(function.module) for function in unit.natives])

    def load(self, unit: Unit) -> None:
        with self.lock:
            missing = [name for name in unit.exports if name not in self.addresses]
            if not missing:
                return
            builder = llvm.JITLibraryBuilder().add_object_img(unit.code).add_current_process()
            if self._checks_bounds:
                builder.import_symbol(bounds.STOP, bounds.stop_address())
            for function in unit.natives:
                builder.import_symbol(function.symbol, self.native_address(function))
            for name in missing:
                builder.export_symbol(name)
            library = builder.link(self._linker, f"unit{len(self._libraries)}")
            self._libraries.append(library)
            self.addresses.update({name: library[name] for name in missing})

    def native_address(self, function: NativeFunction) -> int:
        symbol = function.symbol
        if symbol not in self.addresses:
            with self.lock:
                key = self.key(symbol, _source_of(function.module))
                unit = self.cache.get(key, Unit)
                if unit is None:
                    unit = self._compile_native(function)
                    self.cache.put(key, unit)
                self.load(unit)
        return self.addresses[symbol]

    @compiling()
    def _compile_native(self, function: NativeFunction) -> Unit:
        from vgpu.native.compiler import compile_module

        module = compile_module(function, self._checks_bounds)
        return Unit(self.compile(module.text, module.optimize), (function.symbol,), module.linked)

    def callable(self, function: NativeFunction, parameters: int, hold_gil: bool = False) -> Callable[..., int]:
        """Every argument, pointers too, is passed as a whole number."""
        prototype = ctypes.PYFUNCTYPE if hold_gil else ctypes.CFUNCTYPE
        return prototype(ctypes.c_int64, *[ctypes.c_uint64] * parameters)(self.native_address(function))


def _source_of(module: str) -> str:
    package, _, rest = module.partition(".")
    if package == "vgpu":
        folder = rest.partition(".")[0]
        return "" if folder in _OWN_FOLDERS else fingerprint(folder)
    return fingerprint(os.path.dirname(sys.modules[module].__file__ or ""))


_creation = threading.Lock()
_shared = functools.cache(Jit)


def shared_jit() -> Jit:
    with _creation:
        return _shared()
