"""Our reader of ELF, held to pyelftools."""

import io
import random
import subprocess
import sys
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile
from support.amd import KERNELS

from vgpu.amdgpu.bundle import Bundle, reader_of
from vgpu.binaries import archive, elf

CODE_OBJECT = Bundle(reader_of(KERNELS.read_bytes())).code_for("gfx90a")


def read_everything(data):
    file = elf.Elf(data)
    return (
        [file.contents(section) for section in file.sections],
        file.symbols(*file.sections_of(elf.SYMBOLS, elf.DYNAMIC_SYMBOLS)),
        [file.relocations(section) for section in file.sections_of(elf.RELOCATIONS)],
        list(file.notes()),
        file.needed_libraries(),
        file.address_of(0),
    )


@pytest.mark.parametrize("data", [Path("/bin/ls").read_bytes(), CODE_OBJECT], ids=["program", "code object"])
def test_it_reads_what_pyelftools_reads(data):
    ours = elf.Elf(data)
    theirs = ELFFile(io.BytesIO(ours.data))
    assert [(each.name, each.address, each.size) for each in ours.sections] == [
        (each.name, each["sh_addr"], each["sh_size"]) for each in theirs.iter_sections()
    ]
    assert [(each.name, each.address, each.size) for each in ours.symbols(ours.section(".dynsym"))] == [
        (each.name, each["st_value"], each["st_size"]) for each in theirs.get_section_by_name(".dynsym").iter_symbols()
    ]
    assert [(note.owner, note.data) for note in ours.notes()] == [
        (note["n_name"], note["n_descdata"]) for each in theirs.iter_sections("SHT_NOTE") for note in each.iter_notes()
    ]
    needed = theirs.get_section_by_name(".dynamic").iter_tags("DT_NEEDED")
    assert ours.needed_libraries() == [tag.needed for tag in needed]
    text = ours.section(".text")
    assert ours.address_of(text.offset + 1) == text.address + 1
    assert elf.total_size(lambda offset, size: ours.data[offset : offset + size]) == len(ours.data)


def test_pyelftools_reads_what_it_writes():
    theirs = ELFFile(io.BytesIO(elf.build(elf.Header(machine=elf.CUDA), {".one": b"1", ".two": b"22"})))
    assert theirs["e_machine"] == "EM_CUDA"
    assert [(each.name, each.data()) for each in theirs.iter_sections("SHT_PROGBITS")] == [
        (".one", b"1"),
        (".two", b"22"),
    ]


def test_more_sections_than_the_header_can_count(tmp_path):
    source = "".join(f".section .s{number}\n" for number in range(66000)) + ".byte 7\n"
    subprocess.run(["cc", "-c", "-x", "assembler", "-o", tmp_path / "many.o", "-"], input=source, text=True, check=True)
    file = elf.Elf.open(str(tmp_path / "many.o"))
    assert file.contents(file.section(".s65999")) == b"\7"


def test_damage_raises_only_its_own_error():
    whole, chance, refused = CODE_OBJECT, random.Random(1), 0
    tables = [*range(64), *range(elf.Elf(whole).header.sections_offset, len(whole))]
    for _ in range(300):
        data = bytearray(whole)
        for place in chance.sample(tables, 8):
            data[place] = chance.randrange(256)
        try:
            read_everything(bytes(data))
        except elf.Damaged:
            refused += 1
    assert refused > 50


@pytest.mark.parametrize("kept", [0, 10, 1000])
def test_a_file_that_is_cut_short(kept, tmp_path):
    (tmp_path / "short").write_bytes(CODE_OBJECT[:kept])
    with pytest.raises(elf.Damaged):
        elf.Elf.open(str(tmp_path / "short")).section(".text")


def test_members_of_an_archive(tmp_path):
    for name in ("odd", "even"):
        (tmp_path / name).write_text(name)
    subprocess.run(["ar", "rcS", "both.a", "odd", "even"], cwd=tmp_path, check=True)
    assert list(archive.members((tmp_path / "both.a").read_bytes())) == [b"odd", b"even"]
    with pytest.raises(elf.Damaged):
        list(archive.members(archive.MAGIC + b"x" * 100))


def test_reading_device_code_does_not_import_pyelftools():
    modules = "vgpu.ptx.cubin, vgpu.ptx.objects, vgpu.amdgpu.module, vgpu.cli.loading, vgpu.device.host_symbols"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'elftools' not in sys.modules"], check=True)
