"""What we write also compiles for processors that the tests may not be running on."""

import pickle

import llvmlite.binding as llvm
import numpy as np
import pytest
from support.ir_kernels import WORD, IrModule
from support.kernels import run_kernel

from vgpu.compiler.llvm.host import Host, this_host
from vgpu.compiler.llvm.tiers import write_handler, write_routine
from vgpu.compiler.llvm.writer import Writer
from vgpu.compiler.pipeline import build_program
from vgpu.compiler.stored_routines import load_routines
from vgpu.ir.attributes import Atomic, Rounding
from vgpu.ir.module import Target
from vgpu.ir.values import F16, F32, F64, S64, U16, U32
from vgpu.native.compiler import compile_module
from vgpu.native.functions import NativeFunction

ELF_MACHINES = {"aarch64": 183, "x86_64": 62}


def body(t):
    b = t.b
    (word,) = b.load(WORD, t.word(0, t.id() * 9))
    real = word.view(F32).fma(2.0, 1.0, Rounding.TO_ZERO).min(3.0).canonical(0x7FFFFFFF)
    half = real.to(F16, Rounding.DOWN).view(U16).to(U32) + real.to(F64).to(S64).multiply_high(3).to(U32)
    with b.when((t.id() < word / half) & (t.id() < 7)):
        b.store(WORD, t.word(0, t.id()), [b.permute(b.exchange(0x7F, half)[1], word)])
    b.barrier()
    b.store(WORD, t.word(0, word), [b.atomic(WORD._replace(operation=Atomic.FADD), t.word(0, 0), [half])])


def pretend(monkeypatch, host):
    monkeypatch.setattr("vgpu.compiler.llvm.writer.this_host", lambda: host)


@pytest.mark.parametrize(
    ("machine", "cpu"), [("aarch64", "neoverse-n1"), ("x86_64", "haswell"), ("x86_64", "sapphirerapids")]
)
def test_both_tiers_and_the_runtime_compile(machine, cpu, monkeypatch):
    pretend(monkeypatch, Host(x86=machine == "x86_64", avx512=cpu == "sapphirerapids"))
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(f"{machine}-unknown-linux-gnu").create_target_machine(
        cpu, opt=1, reloc="pic", codemodel="small"
    )
    program, writer = build_program(IrModule(body, 1).lower("kernel", Target(90, (64, 1, 1), True))), Writer(32)
    write_routine(writer, "kernel", load_routines(program.routines)[0])
    for name, recipe in pickle.loads(program.handler_recipes).items():
        write_handler(writer, name, recipe)
    natives = [*writer.natives.values(), NativeFunction("vgpu.runtime.scheduler", "run")]
    for text in (writer.module(), *(compile_module(function)[0] for function in natives)):
        module = llvm.parse_assembly(text)
        module.triple = target.triple
        assert int.from_bytes(target.emit_object(module)[18:20], "little") == ELF_MACHINES[machine]


@pytest.mark.parametrize("lacking", [(), ("avx512",), ("avx512", "x86")])
def test_each_way_of_rounding_gives_the_same_sums(lacking, monkeypatch):
    pretend(monkeypatch, this_host()._replace(**dict.fromkeys(lacking, False)))
    roundings = Rounding.UP, Rounding.DOWN, Rounding.TO_ZERO, Rounding.NEAREST

    def add_a_little(t):
        (word,) = t.b.load(WORD, t.word(1, t.id()))
        for row, rounding in enumerate(roundings):
            t.b.store(WORD, t.word(0, t.id() + 32 * row), [word.view(F32).fma(1.0, 2.0**-30, rounding).view(U32)])

    given, out = np.arange(-15.5, 16, dtype=np.float32), np.zeros((4, 32), np.float32)
    run_kernel(IrModule(add_a_little, 2), out, given, tier=2)
    above = np.nextafter(given, np.float32(np.inf))
    assert np.array_equal(out, [above, given, np.where(given < 0, above, given), given])
