"""Writes src/vgpu/amdgpu/opcodes/: asks LLVM's disassembler for the name of every opcode of every encoding.

usage: python scripts/amdgpu_opcodes.py LLVM_MC [PROCESSOR ...]
The files of gfx950 and gfx1200 come from LLVM 20, and the others from LLVM 19.
"""

import re
import struct
import subprocess
import sys
import textwrap
from pathlib import Path

FOLDER = Path(__file__).parent.parent / "src/vgpu/amdgpu/opcodes"
# Each file holds what differs from its base.
PROCESSORS = {"gfx90a": None, "gfx942": "gfx90a", "gfx950": "gfx942", "gfx1030": None, "gfx1100": None, "gfx1200": None}
MARK = 0xBF808000  # s_nop 0x8000, plus the number of the next probe; a probe may take the first for its literal
V = 256  # the first vector register, as a source


def encodings(processor):
    """For each encoding: its fixed bits, where its opcode lies, how many there are, and operand fields to try."""
    rdna, rdna3 = processor.startswith("gfx1"), processor.startswith(("gfx11", "gfx12"))
    sources = [0, V, V | V << 9, V | V << 9 | V << 18, V | V << 9 | 128 << 18]
    vop3 = [source << 32 | low for source in sources for low in (0, 126)]
    no_base = (0x7C if rdna3 else 0x7D if rdna else 0x7F) << 48
    flat = [base | glc << (14 if rdna3 else 16) for base in (0, no_base) for glc in (0, 1)]
    table = {
        "sop2": (0b10 << 30, 23, 96, [0]),
        "sopk": (0b1011 << 28, 23, 29, [0]),
        "sop1": (0b101111101 << 23, 8, 256, [0, 128]),
        "sopc": (0b101111110 << 23, 16, 128, [0]),
        "sopp": (0b101111111 << 23, 16, 128, [0]),
        "smem": ((0b111101 if rdna else 0b110000) << 26, 18, 256, [0, 0x7D << 57, 0x7C << 57]),
        "vop2": (0, 25, 62, [V]),
        "vop1": (0b0111111 << 25, 9, 128, [V, 0]),
        "vopc": (0b0111110 << 25, 17, 256, [V]),
        "vop3": ((0b110101 if rdna else 0b110100) << 26, 16, 1024 if rdna else 896, vop3),
        "vop3p": (0xCC << 24 if rdna else 0b110100111 << 23, 16, 128, [*vop3, *(v | 3 << 59 | 1 << 14 for v in vop3)]),
        "ds": (0b110110 << 26, 18 if rdna else 17, 256, [0, 1 << (17 if rdna else 16)]),
        "flat": (0b110111 << 26, 18, 128, flat),
        "mubuf": (0b111000 << 26, 18, 256 if rdna else 128, [0, 1 << 15, 1 << 14]),
    }
    for segment, name in ((1, "scratch"), (2, "global")):
        table[name] = (0b110111 << 26 | segment << (16 if rdna3 else 14), 18, 128, flat)
    if rdna3:
        table["vopd"] = (0b110010 << 26 | 8 << 22, 17, 32, [V | (V + 1) << 32 | source << 41 for source in (1, 0)])
    if processor.startswith("gfx12"):
        table["smem"] = (0b111101 << 26, 13, 64, [0x7C << 57])
        table["mubuf"] = (0b110001 << 26, 14, 128, [0, 1 << 52])
        for segment, name in enumerate(("flat", "scratch", "global")):
            table[name] = (0b111011 << 26 | segment << 24, 14, 128, [0x7C, 0x7C | 1 << 52])
    return table


def names(llvm_mc, processor, probes):
    """The text of the instruction that each 64-bit probe starts with, or None."""
    data = [struct.pack("<Q2I", probe, MARK + index + 1, MARK + index + 1) for index, probe in enumerate(probes)]
    text = "\n".join(" ".join(f"0x{byte:02x}" for byte in each) for each in data)
    command = [llvm_mc, "--disassemble", "-triple=amdgcn-amd-amdhsa", f"-mcpu={processor}"]
    if processor.startswith(("gfx11", "gfx12")):
        command.append("-mattr=+real-true16")  # without it, LLVM 20 leaves out a few 16-bit instructions
    result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    invalid = {int(line) - 1 for line in re.findall(r"^<stdin>:(\d+):1: warning", result.stderr, re.MULTILINE)}
    found, index = {}, 0
    for line in map(str.strip, result.stdout.replace("\t.text\n", "").splitlines()):
        if mark := re.fullmatch(r"s_nop 0x([89ab]...)", line):
            index = int(mark[1], 16) - 0x8000
        elif index not in invalid:
            found.setdefault(index, line)
    return [found.get(index) for index in range(len(probes))]


def sweep(llvm_mc, processor):
    found = {}
    for encoding, (fixed, shift, count, fields) in encodings(processor).items():
        probes = [(opcode, fixed | opcode << shift | field) for opcode in range(count) for field in fields]
        for (opcode, _), text in zip(probes, names(llvm_mc, processor, [probe for _, probe in probes]), strict=True):
            if text:
                name = text.split(" :: ")[-1].split()[0]
                found.setdefault((encoding, opcode), re.sub(r"_e(32|64)$", "", name))
    return found


def without_derived(processor, table):
    """Drops the VOP3 forms of short instructions, and the scratch and global forms of flat ones."""
    vop1_start = 0x180 if processor.startswith("gfx1") else 0x140
    kept = dict(table)
    for (encoding, opcode), name in table.items():
        start = {"vopc": 0, "vop2": 0x100, "vop1": vop1_start}.get(encoding)
        if start is not None and table.get(("vop3", start + opcode)) == name:
            del kept["vop3", start + opcode]
        if encoding in ("scratch", "global") and table.get(("flat", opcode)) == name.replace(encoding, "flat", 1):
            del kept[encoding, opcode]
    return kept


def write(processor, table, base):
    lines = [f"# Opcodes of {processor}, by scripts/amdgpu_opcodes.py. A number sets the next opcode; - is none."]
    for encoding in encodings(processor):
        words, expected = [], 0
        for opcode in sorted({number for kind, number in (*table, *base) if kind == encoding}):
            name = table.get((encoding, opcode), "-")
            if name != base.get((encoding, opcode)):
                words += [name] if opcode == expected else [str(opcode), name]
                expected = opcode + 1
        if words:
            lines += textwrap.wrap(f"{encoding}: {' '.join(words)}", 120, subsequent_indent="  ")
    (FOLDER / f"{processor}.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    for name in sys.argv[2:] or PROCESSORS:
        own, base = (
            without_derived(each, sweep(sys.argv[1], each)) if each else {} for each in (name, PROCESSORS[name])
        )
        write(name, own, base)
