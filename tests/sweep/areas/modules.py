"""Loading and linking code, with each of the compiler's options."""

import ctypes
import os
import tempfile

import numpy as np

from sweep.areas._execution import (
    DIRECTIVES,
    DO_NOTHING,
    DRIVER,
    INT,
    RUNTIME,
    UINT,
    WORD,
    arguments,
    asked,
    in_both,
    launch,
    ptx,
    report,
    seen_in,
    words,
)
from sweep.calling import after_case, made, must
from sweep.cases import around, sweep

HEAD = b".version 9.0\n.target sm_90\n.address_size 64\n"
VARIABLES = b"""
.visible .global .align 4 .u32 table[3] = {1, 2, 3};
.visible .const .align 4 .u32 fixed = 4;
.visible .global .attribute(.managed) .align 4 .u32 both = 5;
.visible .func helper() { ret; }
.visible .entry second() { ret; }
"""
WHOLE = ptx() + VARIABLES
CALLER = HEAD + b".extern .func helper();\n.visible .entry caller() { call helper, (); ret; }\n"


def _file(text):
    path = os.path.join(after_case.enter_context(tempfile.TemporaryDirectory()), "code")
    with open(path, "wb") as file:
        file.write(text)
    return path.encode()


def _listed(options):
    return np.array([*options, 0], INT), words(*options.values())


def _module(text, options):
    status, module = asked(DRIVER.ModuleLoadDataEx, WORD, text, len(options), *_listed(options))
    if not status:
        after_case.callback(DRIVER.ModuleUnload, module)
    return (status, 0) if status else asked(DRIVER.ModuleGetFunction, WORD, module, b"probe")


def _library(api, text, options, library_options=None):
    """It may compile only when a kernel is first used."""
    more = library_options or {}
    given = *_listed(options), len(options), *_listed(more), len(more)
    status, library = asked(api.LibraryLoadData, WORD, text, *given)
    if status:
        return status, 0
    after_case.callback(api.LibraryUnload, library)
    status, kernel = asked(api.LibraryGetKernel, WORD, library, b"probe")
    return (status, 0) if status else asked(DRIVER.KernelGetFunction, WORD, kernel)


def _link(options=None):
    status, link = asked(DRIVER.LinkCreate_v2, len(options or {}), *_listed(options or {}), WORD)
    if not status:
        after_case.callback(DRIVER.LinkDestroy, link)
    return status, link


def _add(link, text, options=None, kind=1):
    return DRIVER.LinkAddData_v2(link, kind, text, len(text) + 1, b"input", len(options or {}), *_listed(options or {}))


def _linked(text, of_link, of_input):
    status, link = _link(of_link)
    status, image, _ = (status, 0, 0) if status or (status := _add(link, text, of_input)) else _complete(link)
    return (status, 0) if status else _module(image, {})


def _complete(link):
    return asked(DRIVER.LinkComplete, link, WORD, WORD)


LOADERS = {
    "module": _module,
    "library": lambda text, options: _library(DRIVER, text, options),
    "runtime": lambda text, options: _library(RUNTIME, text, options),
    "link": lambda text, options: _linked(text, options, {}),
    "input": lambda text, options: _linked(text, {}, options),
}
SWITCHES = [8, 11, 12, 13, 15, 16, 20, 21, 22, 23, 24, 29, 30, 33]
OPTIONS = {
    "none": {},
    **{f"{number}:{value}": {number: value} for number in SWITCHES for value in (0, 1)},
    **{
        f"{number}:{value}": {number: value}
        for number, values in {
            **{0: [32, 0, 1, 1000], 1: [128, 0, 2000], 2: [0], 4: [0], 6: [0], 7: [0, 4, 5], 9: [90, 80, 100, 91, 0]},
            **{10: [0, 1, 2], 14: [0, 1, 2, 3], 19: [0], 26: [0], 28: [0], 31: [0, 2], 32: [128, 0, 2000], 34: [0, 2]},
            **{35: [0], -1: [0], 9999: [0]},
        }.items()
        for value in values
    },
    "threads_and_target": {1: 128, 9: 90},
    "threads_and_blocks": {32: 128, 31: 2},
}


def _outcome(status, function):
    """The largest block, the mode of the cache, and whether blocks of two sizes run."""
    if status:
        return status
    memory = report()
    launches = [launch(DRIVER, function, arguments(memory), block=(size, 1, 1)) for size in (128, 256)]
    return [asked(DRIVER.FuncGetAttribute, INT, each, function)[1] for each in (0, 7)], launches, seen_in(memory)[0]


@sweep("loader options", loader=LOADERS, options=OPTIONS)
def option(loader, options):
    return _outcome(*loader(ptx(), options))


@sweep("kind override", kind=["maxntid", "minnctapersm", "reqntid"], override=[0, 1], threads=[512, 64])
def option_against_directive(kind, override, threads):
    return _outcome(*_module(ptx(DIRECTIVES[kind]), {32: threads, 33: override}))


def _hungry():
    """It keeps 100 values in registers, unless it is given fewer."""
    loads = "".join(f"ld.volatile.global.u32 r{each}, [p];" for each in range(100))
    stores = "".join(f"st.volatile.global.u32 [p], r{each};" for each in range(100))
    body = f".reg .b32 r<100>; .reg .b64 p; ld.param.u64 p, [seen]; {loads} {stores} ret;"
    return HEAD + f".visible .entry probe(.param .u64 seen, .param .u32 step) {{ {body} }}".encode()


@sweep(
    "loader options",
    loader=LOADERS,
    options={"none": {}, "registers": {0: 40}, "threads": {1: 1024}, "bound": {32: 768}, "blocks": {32: 256, 31: 4}},
)
def registers_under_option(loader, options):
    status, function = loader(_hungry(), options)
    return status or (
        asked(DRIVER.FuncGetAttribute, INT, 0, function),
        asked(DRIVER.OccupancyMaxActiveBlocksPerMultiprocessor, INT, function, 256, 0),
        launch(DRIVER, function, arguments(report()), block=(1024, 1, 1)),
    )


@sweep(threads=[128, 1, 1024])
def threads_that_the_compiler_aimed_at(threads):
    names, values = _listed({1: threads})
    made(DRIVER.ModuleLoadDataEx, ptx(), 1, names, values, destroy=DRIVER.ModuleUnload)
    return values[0]


@in_both(options={"preserved": {1: 1}, "not_preserved": {1: 0}, "2": {2: 0}, "-1": {-1: 0}})
def library_option(api, options):
    return _library(api, ptx(), {}, options)[0]


TEXTS = {
    "empty": b"",
    "words": b"this is not code",
    "no_kernels": HEAD,
    "unknown_instruction": ptx().replace(b"or.b32", b"ore.b32"),
    "cut_short": ptx()[:-4],
    "newer_target": ptx().replace(b"sm_90", b"sm_100"),
    "specific_target": ptx().replace(b"sm_90", b"sm_90a"),
    "newer_version": ptx().replace(b"9.0", b"9.9"),
    "undefined_function": ptx() + CALLER.removeprefix(HEAD),
    "too_much_shared": ptx(shared=(48 << 10) + 4),
    "two_block_limits": ptx(".maxntid 64 .reqntid 64"),
    "two_cluster_limits": ptx(".maxclusterrank 2 .reqnctapercluster 2"),
    "clusters_of_no_size": ptx(".blocksareclusters"),
    "unknown_directive": ptx(".fastest 1"),
    "empty_block": ptx(".maxntid 0"),
}


@sweep("loader text", loader={name: LOADERS[name] for name in ("module", "runtime", "link")}, text=TEXTS)
def faulty_code(loader, text):
    return loader(text, {})[0]


@sweep(
    "text room", "text loader", text={"good": ptx(), "bad": TEXTS["unknown_instruction"]}, room=[256, 8], loader=LOADERS
)
def error_log(text, room, loader):
    log = np.full(256, ord("?"), np.uint8)
    return loader(text, {5: log, 6: room})[0], bool(log[0] == ord("?")), bool((log[room:] == ord("?")).all())


@sweep(
    "call path",
    call=["cuModuleLoad", "cuLibraryLoadFromFile", "cudaLibraryLoadFromFile"],
    path={"good": lambda: _file(ptx()), "absent": lambda: _file(b"") + b"x", "empty": lambda: _file(b""), "null": int},
)
def from_file(call, path):
    api, name = (RUNTIME, call[4:]) if call.startswith("cuda") else (DRIVER, call[2:])
    return api[name](words(), path(), 0, 0, 0, 0, 0, 0)


@sweep("call code", call=["ModuleLoadData", "ModuleLoadFatBinary", "LibraryLoadData"], code={"ptx": ptx(), "null": 0})
def from_memory(call, code):
    return DRIVER[call](words(), code, 0, 0, 0, 0, 0, 0)


NAMES = {each or "empty": each.encode() for each in ("probe", "table", "fixed", "both", "helper", "absent", "")}


def _whole_library(api):
    return made(api.LibraryLoadData, WHOLE, 0, 0, 0, 0, 0, 0, destroy=api.LibraryUnload)


def _whole_module():
    return made(DRIVER.ModuleLoadData, WHOLE, destroy=DRIVER.ModuleUnload)


@sweep(name=NAMES | {"null": 0})
def in_module(name):
    module = _whole_module()
    return DRIVER.ModuleGetFunction(words(), module, name), asked(
        DRIVER.ModuleGetGlobal_v2, words(), WORD, module, name
    )


@in_both(name=NAMES | {"null": 0})
def in_library(api, name):
    library = _whole_library(api)
    variables = [asked(api[call], words(), WORD, library, name) for call in ("LibraryGetGlobal", "LibraryGetManaged")]
    return api.LibraryGetKernel(words(), library, name), variables


@sweep("address size", address={"given": WORD, "null": 0}, size={"given": WORD, "null": 0})
def optional_results(address, size):
    return [
        asked(DRIVER.ModuleGetGlobal_v2, address, size, _whole_module(), b"table")[0],
        *(asked(api.LibraryGetGlobal, address, size, _whole_library(api), b"table")[0] for api in (RUNTIME, DRIVER)),
    ]


@sweep("holder room", holder=["module", "library", "runtime"], room=[2, 0, 1, 3])
def enumerate_kernels(holder, room):
    api, found = RUNTIME if holder == "runtime" else DRIVER, words()
    if holder == "module":
        code, count, each = _whole_module(), api.ModuleGetFunctionCount, api.ModuleEnumerateFunctions
    else:
        code, count, each = _whole_library(api), api.LibraryGetKernelCount, api.LibraryEnumerateKernels
    return asked(count, UINT, code), each(found, room, code), np.count_nonzero(found)


@sweep()
def owners():
    library = _whole_library(DRIVER)
    kernel, module = made(DRIVER.LibraryGetKernel, library, b"probe"), made(DRIVER.LibraryGetModule, library)
    function = made(DRIVER.KernelGetFunction, kernel)
    same = made(DRIVER.KernelGetLibrary, kernel) == library, made(DRIVER.FuncGetModule, function) == module
    return same, made(DRIVER.ModuleGetFunction, module, b"probe") == function, DRIVER.ModuleUnload(module)


@sweep(
    call={
        "cuModuleUnload": lambda: DRIVER.ModuleUnload(0),
        "cuModuleGetFunction": lambda: DRIVER.ModuleGetFunction(words(), 0, b"probe"),
        "cuModuleGetGlobal": lambda: DRIVER.ModuleGetGlobal_v2(words(), 0, 0, b"table"),
        "cuLibraryUnload": lambda: DRIVER.LibraryUnload(0),
        "cudaLibraryUnload": lambda: RUNTIME.LibraryUnload(0),
        "cuLibraryGetKernel": lambda: DRIVER.LibraryGetKernel(words(), 0, b"probe"),
        "cuLibraryGetModule": lambda: DRIVER.LibraryGetModule(words(), 0),
        "cuKernelGetFunction": lambda: DRIVER.KernelGetFunction(words(), 0),
        "cuKernelGetLibrary": lambda: DRIVER.KernelGetLibrary(words(), 0),
        "cuFuncGetModule": lambda: DRIVER.FuncGetModule(words(), 0),
        "cuLinkDestroy": lambda: DRIVER.LinkDestroy(0),
        "cudaGetKernel": lambda: RUNTIME.GetKernel(words(), 0),
        "cudaGetFuncBySymbol": lambda: RUNTIME.GetFuncBySymbol(words(), 0),
    }
)
def null_handle(call):
    return call()


@sweep(call=["GetKernel", "GetFuncBySymbol"])
def symbol_that_is_no_kernel(call):
    return RUNTIME[call](words(), DO_NOTHING)


@sweep()
def loading_mode():
    return asked(DRIVER.ModuleGetLoadingMode, INT)


@sweep("kind source", kind=around(range(6)), source=["data", "file"])
def ptx_as_each_kind_of_input(kind, source):
    link = _link()[1]
    return (
        _add(link, ptx(), kind=kind) if source == "data" else DRIVER.LinkAddFile_v2(link, kind, _file(ptx()), 0, 0, 0)
    )


@sweep(
    "texts logged",
    texts={"none": [], "two": [WHOLE, CALLER], "missing": [CALLER], "twice": [WHOLE, WHOLE]},
    logged=[False, True],
)
def linking(texts, logged):
    link = _link({5: words(), 6: 256} if logged else {})[1]
    return [_add(link, text) for text in texts], _complete(link)[0]


@sweep(data={"given": ptx(), "null": 0}, size=[len(ptx()), 0])
def link_input(data, size):
    return DRIVER.LinkAddData_v2(_link()[1], 1, data, size, 0, 0, 0, 0)


@in_both()
def error_callback(api):
    levels = []
    tell = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t)(
        lambda data, level, text, size: levels.append(level)
    )
    status, key = asked(api.LogsRegisterCallback, tell, 0, WORD)
    must(status)
    refused = api.StreamCreateWithFlags(words(), 99)
    return refused, api.LogsUnregisterCallback(key), sorted(set(levels)), api.LogsRegisterCallback(0, 0, 0)
