"""The just-in-time compiler and the linker. Linking keeps the PTX of every input."""

from typing import Annotated

from vgpu.api.cuda import images
from vgpu.api.cuda.driver.jit_options import OF_INPUT, OF_LINK, Options
from vgpu.api.cuda.driver.library import driver
from vgpu.binaries import elf
from vgpu.device.services.calls import SERVICES
from vgpu.device.status import Status, require
from vgpu.device.work.modules import Image
from vgpu.errors import InvalidCode
from vgpu.ptx import choice, cubin, fatbin, objects
from vgpu.ptx.validation import check_handwritten, complete
from vgpu.server.accepted import Choice, numbers
from vgpu.server.handles import Handles
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref, Size, Text, UInt, handle

CUBIN, PTX, FATBIN, OBJECT, LIBRARY = range(5)
NOTHING = ".version 6.0\n.target sm_70\n.address_size 64\n"
ELF_OR_ARCHIVE = (elf.MAGIC, b"!<arch>")

InputKind = Annotated[int, Choice("kind of input", numbers(range(5)), lacking={5: "CU_JIT_INPUT_NVVM"})]


def read_code(thread: Thread, path: str | None) -> bytes:
    require(path is not None, "the path is null")
    return thread.client.read_file(path or "")


def _is_text(blob: bytes) -> bool:
    return not blob.startswith((elf.MAGIC, fatbin.MAGIC))


def _status_for_faults_in(blob: bytes) -> Status:
    return Status.INVALID_PTX if _is_text(blob) else Status.INVALID_IMAGE


def _checked_text(thread: Thread, blob: bytes, options: Options) -> str:
    capability, text = thread.system.profile.capability, blob.partition(b"\0")[0].decode(errors="replace")
    require(".version" in text, "the code is not PTX, a cubin or a fatbin", Status.INVALID_IMAGE)
    require(options.target != 0, "the target is 0", Status.INVALID_IMAGE)
    target = options.target or capability
    if not choice.target_of(text).runs_on(target):
        raise InvalidCode(f"the PTX's target does not fit capability {target / 10}, which it is compiled for.")
    if options.is_for_kepler:
        raise InvalidCode("the compiler no longer has the option CU_JIT_NEW_SM3X_OPT.")
    check_handwritten(text, capability)
    return text


def _check_target(thread: Thread, options: Options, status: Status) -> None:
    capability = thread.system.profile.capability
    fits = choice.Target(options.target or capability, "f").runs_on(capability)
    require(fits, "code that is compiled for that target does not run on this GPU", status)


def compile_image(thread: Thread, blob: bytes, options: Options, address: int = 0) -> Image:
    with options.reporting(_status_for_faults_in(blob)):
        if _is_text(blob):
            complete([_checked_text(thread, blob, options)], [], SERVICES)
            _check_target(thread, options, Status.INVALID_SOURCE)
        return images.image_of(blob, thread.system, options.limits(), address)


class Link:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.texts: list[str] = []
        self.spare_texts: list[str] = []  # from libraries: linked only where they define something that is missing
        self.outputs: list[int] = []

    def add(self, thread: Thread, kind: int, data: bytes, options: Options) -> None:
        require(kind != CUBIN or not _is_text(data), "the input is not a cubin", Status.INVALID_IMAGE)
        require(kind < OBJECT or data.startswith(ELF_OR_ARCHIVE), "the input is not of that kind", Status.UNKNOWN)
        limits = options.limits(self.options.limits())
        with self.options.reporting(_status_for_faults_in(data), writes_back=False):
            if kind == LIBRARY:
                for blob in objects.fatbins_in_archive(data):
                    if code := choice.find(images.entries_of(blob), images.request_of(thread.system)):
                        self.spare_texts += images.limited(code, limits)
                return
            if kind == PTX:
                _checked_text(thread, data, self.options)
                _check_target(thread, self.options, Status.NO_CODE_FOR_DEVICE)
            for blob in objects.fatbins_in_object(data) if kind == OBJECT else [data]:
                self.texts += images.limited(images.choose(blob, thread.system), limits)


links: Handles[Link] = Handles("link")
LinkHandle = Annotated[Link, handle(links.find)]


@driver.entry("cuLinkCreate", "cuLinkCreate_v2")
def cuLinkCreate(thread: Thread, count: UInt, names: Ref[Int], values: Pointer, created: Out[Pointer]) -> None:
    thread.context.check()
    created.set(links.add(thread, Link(Options(thread, count, names, values, OF_LINK))))


@driver.entry("cuLinkAddData", "cuLinkAddData_v2")
def cuLinkAddData(
    thread: Thread,
    link: LinkHandle,
    kind: InputKind,
    data: Pointer,
    size: Size,
    _name: Pointer,
    count: UInt,
    names: Ref[Int],
    values: Pointer,
) -> None:
    require(size, "the input is empty")
    link.add(thread, kind, thread.client.read(data, size), Options(thread, count, names, values, OF_INPUT))


@driver.entry("cuLinkAddFile", "cuLinkAddFile_v2")
def cuLinkAddFile(
    thread: Thread, link: LinkHandle, kind: InputKind, path: Text, count: UInt, names: Ref[Int], values: Pointer
) -> None:
    link.add(thread, kind, read_code(thread, path), Options(thread, count, names, values, OF_INPUT))


@driver.entry
def cuLinkComplete(thread: Thread, link: LinkHandle, output: Out[Pointer], size: Ref[Size]) -> None:
    with link.options.reporting(Status.INVALID_SOURCE):
        texts = complete(link.texts or [NOTHING], link.spare_texts, SERVICES)
        images.linked_image(texts, thread.system.profile)  # finds what is defined twice
    linked = cubin.holding_ptx(texts, thread.system.profile.capability)
    link.outputs.append(thread.client.allocate(linked))
    output.set(link.outputs[-1])
    size.set_if_given(len(linked))


@driver.entry
def cuLinkDestroy(thread: Thread, value: Pointer) -> None:
    for output in links.remove(thread, value).outputs:
        thread.client.call("free", output)
