"""lspci: the machine's GPUs."""

import argparse
from collections.abc import Iterator

from vgpu.machine import identity
from vgpu.machine.machine import Machine
from vgpu.machine.readings import PCIE_TRANSFERS_PER_MICROSECOND, Gpu, read_gpus
from vgpu.shell.vendors import VENDORS

_CLASSES = {0: "VGA compatible controller", 2: "3D controller"}


def _hex_fields(text: str) -> list[int | None]:
    try:
        return [None if part in ("", "*") else int(part, 16) for part in text.split(":")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not made of hexadecimal numbers") from None


def _slot(text: str) -> list[int | None]:
    """Domain, bus, device and function, each None where it is left open."""
    place, _, function = text.partition(".")
    return [None, None, *_hex_fields(place), *_hex_fields(function)][-4:]


def main(machine: Machine, words: list[str]) -> int:
    parser = argparse.ArgumentParser("lspci", description="The GPUs of this vgpu machine.")
    parser.add_argument("-n", action="count", default=0, help="show numbers; twice, numbers and names")
    parser.add_argument("-v", action="count", default=0, help="show more; twice, the link too")
    parser.add_argument("-m", action="count", default=0, help="quote the fields, for programs")
    parser.add_argument("-k", action="store_true", help="show the kernel's driver")
    parser.add_argument("-D", action="store_true", help="show the domain")
    parser.add_argument("-d", type=_hex_fields, default=[], metavar="[VENDOR]:[DEVICE][:CLASS]", help="only these")
    parser.add_argument("-s", type=_slot, default=[], metavar="[[DOMAIN:]BUS:][DEVICE][.FUNCTION]", help="only there")
    options = parser.parse_args(words)
    for gpu in read_gpus(machine):
        ids = (VENDORS[gpu.profile.vendor].pci_id, gpu.board.pci_device_id, 0x300 + gpu.pci_subclass)
        wanted = [
            *zip(options.d, ids, strict=False),
            *zip(options.s, (0, identity.pci_bus(gpu.index), 0, 0), strict=False),
        ]
        if all(number in (None, actual) for number, actual in wanted):
            print(*_lines(gpu, options), sep="\n")
    return 0


def _lines(gpu: Gpu, options: argparse.Namespace) -> Iterator[str]:
    vendor = VENDORS[gpu.profile.vendor]
    address = identity.pci_address(gpu.index).lower()[0 if options.D else 5 :]
    model = gpu.profile.name.removeprefix("NVIDIA ").removeprefix("AMD ")
    model = f"{gpu.board.chip} [{model}]" if gpu.board.chip else model
    revision = "ff" if gpu.faults.lost else "a1"  # a device that is gone reads as all ones

    def named(name: str, number: str) -> str:
        return (name, number, f"{name} [{number}]")[min(options.n, 2)]

    kind = named(_CLASSES[gpu.pci_subclass], f"03{gpu.pci_subclass:02x}")
    maker_id, model_id = f"{vendor.pci_id:04x}", f"{gpu.board.pci_device_id:04x}"
    if options.m:
        yield f'{address} "{kind}" "{named(vendor.pci_name, maker_id)}" "{named(model, model_id)}" -r{revision} "" ""'
        return
    yield f"{address} {kind}: {named(f'{vendor.pci_name} {model}', f'{maker_id}:{model_id}')} (rev {revision})"
    if options.v and gpu.faults.lost:
        yield "\t!!! Unknown header type 7f"
    elif options.v > 1 and gpu.board.pcie_generation:
        yield from _link_lines(gpu)
    if options.v or options.k:
        yield f"\tKernel driver in use: {vendor.module}"
    if options.v:
        yield ""


def _link_lines(gpu: Gpu) -> Iterator[str]:
    def speed(generation: int | None) -> str:
        return f"Speed {PCIE_TRANSFERS_PER_MICROSECOND.get(generation or 0, 0) / 1000:g}GT/s"

    def downgraded(now: int | None, best: int) -> str:
        return "" if now == best else " (downgraded)"

    board = gpu.board
    yield "\tCapabilities: [60] Express (v2) Endpoint, MSI 00"
    yield f"\t\tLnkCap:\tPort #0, {speed(board.pcie_generation)}, Width x{board.pcie_width}, ASPM not supported"
    yield (
        f"\t\tLnkSta:\t{speed(gpu.link_generation)}{downgraded(gpu.link_generation, board.pcie_generation)}, "
        f"Width x{gpu.link_width}{downgraded(gpu.link_width, board.pcie_width)}"
    )
