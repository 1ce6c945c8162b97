"""Programs built by vgpu's HIP toolchain, which these tests download."""

import re
import subprocess

import pytest
from support import amd, hip
from support.programs import output_of

from vgpu import hip_toolchain
from vgpu.amdgpu.bundle import bundles_in
from vgpu.amdgpu.decoder import Decoder
from vgpu.amdgpu.instructions import matrices, mfma
from vgpu.amdgpu.isa import ACCUMULATOR, NULL, VECTOR, isa_of, opcodes
from vgpu.amdgpu.module import AmdModule
from vgpu.binaries.elf import Elf

pytestmark = pytest.mark.slow
PROGRAMS = [
    *((name, level) for name in ("arithmetic", "calls") for level in ("-O0", "-O3")),
    *((name, "-O3") for name in ("matrix", "runtime", "rocprim", "library")),
]
BASES = {"s": 0, "v": VECTOR, "a": ACCUMULATOR}


def built(name, level):
    hip_toolchain.install()
    if name == "rocprim" and not (hip_toolchain.headers() / "rocprim").exists():
        pytest.skip("needs rocPRIM's headers")
    with_matrix_units = tuple(target for target in hip.GPUS if target != "gfx1030")
    targets = {"matrix": with_matrix_units, "rocprim": ("gfx90a", "gfx1030")}.get(name, tuple(hip.GPUS))
    return hip.build(hip.PROGRAMS / f"{name}.hip", level, "-ffp-contract=off", targets=targets), targets


@pytest.mark.parametrize(("name", "level"), PROGRAMS)
def test_program_agrees_with_the_host(name, level):
    program, targets = built(name, level)
    for target in targets:
        assert output_of("--gpu", hip.GPUS[target], "--count", 2, program, timeout=900) == "done\n", target


def disagreements(data, tmp_path):
    """Holds each instruction's name, length and registers against llvm-objdump's. Gives how many there were, too."""
    module = AmdModule(data)
    (tmp_path / "code").write_bytes(data)
    command = [hip.llvm_tool("llvm-objdump"), "-d", tmp_path / "code"]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rows = re.findall(r"^\t(\w+)(.*?)// ([0-9A-F]+):((?: [0-9A-F]{8})+)", listing, re.MULTILINE)
    decoder, wrong = Decoder(module.isa, module.code.text.data, module.code.text.address), []
    for name, operands, address, words in rows:
        i = decoder.decode(int(address, 16))
        fields = ("dst", "sdst", "src0", "src1", "src2", "vaddr", "data", "data1", "base", "soffset")
        ours = {getattr(half, field) for half in (i, i.second or i.scales or i) for field in fields} - {NULL}
        theirs = {BASES[kind] + int(number) for kind, number in re.findall(r"\b([sva])\[?(\d+)", operands)}
        offsets = [int(number) for number in re.findall(r"\boffset:(-?\d+)", operands)]
        same = (i.name, i.size) == (re.sub("(_e32|_e64|_sdwa|_dpp)+$", "", name), 4 * len(words.split()))
        if not (same and theirs <= ours and offsets in ([], [i.offset])):
            wrong.append(name + operands)
    return wrong + sorted(module.unsupported()), len(rows)


@pytest.mark.parametrize(("name", "level"), PROGRAMS)
def test_decoder_agrees_with_llvm(name, level, tmp_path):
    program, targets = built(name, level)
    file = Elf.open(program)
    (bundle,) = bundles_in(file.contents(file.section(".hip_fatbin")))
    for target in targets:
        wrong, count = disagreements(bundle.code_for(target), tmp_path)
        assert wrong == [] and count > 10


def test_recorded_encodings_are_llvms():
    hip.llvm_tool("llvm-mc")
    assert {key: amd.llvm_encoding(*key) for key in amd.recorded()} == amd.recorded()


@pytest.mark.parametrize("target", ["gfx90a", "gfx942", "gfx950"])
def test_llvm_takes_each_mfma_with_as_many_registers_as_we_use(target):
    def registers(first, bits):
        return f"v[{first}:{first + bits // 32 - 1}]"

    hip.llvm_tool("llvm-mc")
    lines = []
    for name in {name for name in opcodes(isa_of(target)).values() if re.match(r"v_(mfma|smfmac)_[fi]\d", name)}:
        form = mfma.form_of(name)
        sums = registers(0, form.layout.results * matrices.BITS[form.result])
        bits = form.layout.inputs * matrices.BITS[form.left]
        left = registers(64, bits // 2 if form.sparse else bits)
        lines.append(f"{name} {sums}, {left}, {registers(64, bits)}, {'v80' if form.sparse else sums}")
    assert len(amd.llvm_encoding(target, "\n".join(lines))) >= 16 * len(lines) > 0


def test_run_compiles_a_source_file():
    hip.llvm_tool("clang++")
    assert output_of("--gpu", "amd/mi300x", hip.PROGRAMS / "matrix.hip") == "done\n"
