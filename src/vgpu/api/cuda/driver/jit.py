"""The just-in-time compiler's options and logs, and the linker. Linking keeps the PTX of every input."""

import contextlib
import enum
import struct
import time
from collections.abc import Iterator
from typing import Annotated

from vgpu.api.cuda import images
from vgpu.api.cuda.driver.library import driver
from vgpu.api.handles import Handles
from vgpu.api.thread import Thread
from vgpu.api.types import Int, Out, Pointer, Ref, Size, Text, UInt, handle
from vgpu.device.modules import Image
from vgpu.device.services import SERVICES
from vgpu.device.status import DeviceError, Status, require
from vgpu.errors import InvalidCode, Unsupported
from vgpu.ptx import choice, cubin, fatbin, objects
from vgpu.ptx.validation import check_handwritten, complete

CUBIN, PTX, FATBIN, OBJECT, LIBRARY = range(5)


class Option(enum.IntEnum):
    """The others tune machine code, which vgpu does not make."""

    WALL_TIME = 2
    INFO_LOG = 3
    INFO_LOG_SIZE = 4
    ERROR_LOG = 5
    ERROR_LOG_SIZE = 6
    GLOBAL_SYMBOL_COUNT = 19


class Options:
    def __init__(self, thread: Thread, count: int = 0, names: Ref[Int] | None = None, values: int = 0) -> None:
        self._client = thread.client
        listed = names.get_many(count) if names is not None and count else []
        self._places = {name: values + 8 * index for index, name in enumerate(listed)}
        self._values = {name: thread.client.read_pointer(place) for name, place in self._places.items()}
        if self._values.get(Option.GLOBAL_SYMBOL_COUNT):
            raise Unsupported("binding device symbols to host addresses is not supported.")

    def _log(self, buffer: Option, size: Option, text: str) -> None:
        address, room = self._values.get(buffer), self._values.get(size, 0) & 0xFFFFFFFF
        if address and room:
            self._client.write(address, text.encode()[: room - 1] + b"\0")

    def _answer(self, option: Option, value: bytes) -> None:
        if option in self._places:
            self._client.write(self._places[option], value)

    @contextlib.contextmanager
    def reporting(self, status: Status, writes_back: bool = True) -> Iterator[None]:
        """Fills in the logs and the time for the work inside it."""
        start, problem = time.monotonic(), ""
        try:
            yield
        except InvalidCode as error:
            problem = f"error   : {error}"
            raise DeviceError(status, str(error), tell_user=Option.ERROR_LOG not in self._values) from None
        finally:
            self._log(Option.INFO_LOG, Option.INFO_LOG_SIZE, "")
            self._log(Option.ERROR_LOG, Option.ERROR_LOG_SIZE, problem)
            if writes_back:
                self._answer(Option.INFO_LOG_SIZE, bytes(8))
                self._answer(Option.ERROR_LOG_SIZE, struct.pack("<Q", len(problem)))
                self._answer(Option.WALL_TIME, struct.pack("<f", 1000 * (time.monotonic() - start)))


def _is_text(blob: bytes) -> bool:
    return not blob.startswith((cubin.MAGIC, fatbin.MAGIC))


def _status_for_faults_in(blob: bytes) -> Status:
    return Status.INVALID_PTX if _is_text(blob) else Status.INVALID_IMAGE


def _checked_text(thread: Thread, blob: bytes) -> str:
    capability, text = thread.system.profile.capability, blob.partition(b"\0")[0].decode(errors="replace")
    require(".version" in text, "the code is not PTX, a cubin or a fatbin", Status.INVALID_IMAGE)
    if not choice.target_of(text).runs_on(capability):
        raise InvalidCode(f"the PTX's target does not fit this GPU, of capability {capability / 10}.")
    check_handwritten(text, capability)
    return text


def compile_image(thread: Thread, blob: bytes, options: Options) -> Image:
    with options.reporting(_status_for_faults_in(blob)):
        if _is_text(blob):
            complete([_checked_text(thread, blob)], [], SERVICES)
        return images.image_of(blob, thread.system)


class Link:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.texts: list[str] = []
        self.spare_texts: list[str] = []  # from libraries: linked only where they define something that is missing
        self.outputs: list[int] = []

    def add(self, thread: Thread, kind: int, data: bytes) -> None:
        require(CUBIN <= kind <= LIBRARY, "that kind of input cannot be linked")
        with self.options.reporting(_status_for_faults_in(data), writes_back=False):
            if kind == LIBRARY:
                for blob in objects.fatbins_in_archive(data):
                    if code := choice.find(images.entries_of(blob), images.request_of(thread.system)):
                        self.spare_texts += code.texts
                return
            if kind == PTX:
                _checked_text(thread, data)
            for blob in objects.fatbins_in_object(data) if kind == OBJECT else [data]:
                self.texts += images.choose(blob, thread.system).texts


links: Handles[Link] = Handles("link")
LinkHandle = Annotated[Link, handle(links.find)]


@driver.entry("cuLinkCreate", "cuLinkCreate_v2")
def cuLinkCreate(thread: Thread, count: UInt, names: Ref[Int], values: Pointer, created: Out[Pointer]) -> None:
    thread.context.check()
    created.set(links.add(Link(Options(thread, count, names, values))))


@driver.entry("cuLinkAddData", "cuLinkAddData_v2")
def cuLinkAddData(thread: Thread, link: LinkHandle, kind: Int, data: Pointer, size: Size) -> None:
    require(size, "the input is empty")
    link.add(thread, kind, thread.client.read(data, size))


@driver.entry("cuLinkAddFile", "cuLinkAddFile_v2")
def cuLinkAddFile(thread: Thread, link: LinkHandle, kind: Int, path: Text) -> None:
    link.add(thread, kind, thread.client.read_file(path or ""))


@driver.entry
def cuLinkComplete(thread: Thread, link: LinkHandle, output: Out[Pointer], size: Ref[Size]) -> None:
    with link.options.reporting(Status.INVALID_SOURCE):
        texts = complete(link.texts, link.spare_texts, SERVICES)
        images.linked_image(texts, thread.system.profile)  # finds what is defined twice
    linked = cubin.holding_ptx(texts, thread.system.profile.capability)
    link.outputs.append(thread.client.allocate(linked))
    output.set(link.outputs[-1])
    size.set_if_given(len(linked))


@driver.entry
def cuLinkDestroy(thread: Thread, value: Pointer) -> None:
    for output in links.remove(value).outputs:
        thread.client.call("free", output)
