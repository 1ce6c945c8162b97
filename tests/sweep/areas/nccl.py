"""NCCL with one rank, which is all that one card gives."""

import ctypes
import functools

import ml_dtypes
import numpy as np

from sweep.areas._typed import Memory, shown
from sweep.calling import Device, Library, after_case, made, must
from sweep.cases import around, sweep

nccl = Library("libnccl.so.2")
DTYPES = [
    *("i1", "u1", "i4", "u4", "i8", "u8", "f2", "f4", "f8"),
    *(ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2),
]
FLOAT, UNSET = 7, -(2**31)
KINDS = [FLOAT, *(kind for kind in around(range(12)) if kind != FLOAT)]
SIGNATURES = {
    "AllReduce": "source target count kind op",
    "ReduceScatter": "source target count kind op",
    "Reduce": "source target count kind op root",
    "AllGather": "source target count kind",
    "AlltoAll": "source target count kind",
    "Broadcast": "source target count kind root",
    "Scatter": "source target count kind root",
    "Gather": "source target count kind root",
    "Bcast": "target count kind root",
}


class UniqueId(ctypes.Structure):
    _fields_ = (("internal", ctypes.c_ubyte * 128),)


def unique_id():
    must(nccl.ncclGetUniqueId(ctypes.byref(secret := UniqueId())))
    return secret


@functools.cache
def world():
    return made(nccl.ncclCommInitRank, 1, unique_id(), 0)


def data(kind):
    dtype = np.dtype(DTYPES[kind] if kind in range(12) else "f8")
    if dtype.kind in "iu":
        return np.array([1, 2, 100, np.iinfo(dtype).max, np.iinfo(dtype).min, 7], dtype)
    return np.array([1.5, -3, ml_dtypes.finfo(dtype).max, -np.inf, np.nan, ml_dtypes.finfo(dtype).tiny]).astype(dtype)


def exact(array):
    return array if array.dtype.kind in "iu" else shown(array.astype("f8")) | {"tolerance": 0}


def collect(call, kind=FLOAT, op=0, root=0, count=6, in_place=False, communicator=True):
    memory = Memory()
    source, target = memory.place("source", data(kind)), memory.place("target", np.zeros_like(data(kind)))
    memory.upload()
    given = {"source": source, "target": source if in_place else target, "count": count, "kind": kind, "op": op}
    arguments = [(given | {"root": root})[name] for name in SIGNATURES[call].split()]
    status = nccl[f"nccl{call}"](*arguments, world() if communicator else None, None)
    return status, *map(exact, memory.download(["source", "target"]))


@sweep(
    *("call kind", "call count", "call in_place", "call communicator"),
    call=list(SIGNATURES), kind=KINDS, count=[6, 1, 0], in_place=[False, True], communicator=[True, False],
)  # fmt: skip
def collective(call, kind, count, in_place, communicator):
    return collect(call, kind, count=count, in_place=in_place, communicator=communicator)


@sweep("call op", "kind op", "op count", call=list(SIGNATURES)[:3], kind=KINDS[:12], op=around(range(5)), count=[6, 0])
def reduction(call, kind, op, count):
    return collect(call, kind, op, count=count)


@sweep("call root", call=[name for name, words in SIGNATURES.items() if "root" in words], root=[1, -1])
def no_such_root(call, root):
    return collect(call, root=root)


@sweep("kind factor", "kind residence", kind=KINDS, factor=[3, 0], residence=[1, 0], used_as=[None, 2])
def scaled_sum(kind, factor, residence, used_as):
    op, scale = np.zeros(1, "i4"), np.full(1, factor).astype(data(kind).dtype)
    if status := nccl.ncclRedOpCreatePreMulSum(op, scale if residence else Device(scale), kind, residence, world()):
        return status
    result = collect("AllReduce", kind if used_as is None else used_as, op[0])
    return *result, nccl.ncclRedOpDestroy(op[0], world()), nccl.ncclRedOpDestroy(op[0], world())


@sweep(residence=[2, -1])
def no_such_residence(residence):
    op = np.zeros(1, "i4")
    status = nccl.ncclRedOpCreatePreMulSum(op, Device(np.full(1, 3, "f4")), FLOAT, residence, world())
    after_case.callback(nccl.ncclRedOpDestroy, op[0], world())
    return status or collect("AllReduce", FLOAT, op[0])


@sweep(op=around(range(5)))
def destroy_operator(op):
    return nccl.ncclRedOpDestroy(op, world())


@sweep(kind=KINDS, count=[6, 0], peer=[0, 1, -1])
def send_to_itself(kind, count, peer):
    source, target = Device(data(kind)), Device(np.zeros_like(data(kind)))
    must(nccl.ncclGroupStart())
    statuses = [
        nccl[call](x, count, kind, peer, world(), None) for call, x in [("ncclRecv", target), ("ncclSend", source)]
    ]
    return *statuses, nccl.ncclGroupEnd(), exact(target.get())


@sweep(depth=[0, 1, 2])
def groups(depth):
    return [nccl.ncclGroupStart() for _ in range(depth)], [nccl.ncclGroupEnd() for _ in range(depth + 1)]


@sweep(result=around(range(8)))
def error_text(result):
    return nccl.function("ncclGetErrorString", ctypes.c_char_p)(result)


@sweep(
    "call missing", call=["Count", "CuDevice", "UserRank", "GetAsyncError"], missing=[None, "communicator", "result"]
)
def query(call, missing):
    value = np.array([77], "i4")
    arguments = None if missing == "communicator" else world(), None if missing == "result" else value
    return nccl[f"ncclComm{call}"](*arguments), value


@sweep(call=["CommDestroy", "CommAbort", "CommFinalize", "GetVersion", "GetUniqueId", "MemFree"])
def null_argument(call):
    return nccl[f"nccl{call}"](None)


def described(status, communicator):
    if status or not communicator:
        return status, bool(communicator)
    size = np.zeros(1, "i4")
    must(nccl.ncclCommCount(communicator, size))
    return status, size, nccl.ncclCommFinalize(communicator), nccl.ncclCommDestroy(communicator)


@sweep(place=[(1, 0), (1, 1), (1, -1), (0, 0), (-1, 0)])
def join(place):
    joined = ctypes.c_void_p()
    return described(nccl.ncclCommInitRank(ctypes.byref(joined), place[0], unique_id(), place[1]), joined)


def configuration(change):
    """An ncclConfig_t of NCCL 2.17, as integers, with one of them changed."""
    fields = np.array([48, 0, 0xCAFEBEEF - 2**32, 21700, UNSET, UNSET, UNSET, UNSET, 0, 0, UNSET, 0], "i4")
    fields[change[0]] = change[1]
    return fields


CHANGES = {"blocking": (4, 1), "magic": (2, 0), "blocking 2": (4, 2), "clusters": (5, -1), "least blocks": (6, 0)}


@sweep(change=CHANGES | {"most blocks": (7, 0), "sharing": (10, 2)})
def join_configured(change):
    joined = ctypes.c_void_p()
    return described(
        nccl.ncclCommInitRankConfig(ctypes.byref(joined), 1, unique_id(), 0, configuration(change)), joined
    )


@sweep(rank=[0, 1])
def join_scalable(rank):
    joined, secret = ctypes.c_void_p(), unique_id()
    return described(
        nccl.ncclCommInitRankScalable(ctypes.byref(joined), 1, rank, 1, ctypes.byref(secret), None), joined
    )


@sweep(devices=[[0], None, [0, 0], [1], [-1], []])
def join_all(devices):
    joined = (ctypes.c_void_p * 2)()
    listed = None if devices is None else np.array([*devices, 0], "i4")
    return described(nccl.ncclCommInitAll(joined, 1 if devices is None else len(devices), listed), joined[0])


@sweep(colour=[0, -1], change={"none": None, "magic": CHANGES["magic"]})
def split(colour, change):
    part = ctypes.c_void_p()
    return described(nccl.ncclCommSplit(world(), colour, 5, ctypes.byref(part), change and configuration(change)), part)


@sweep(size=[1024, 0])
def memory(size):
    address, registered = ctypes.c_void_p(), ctypes.c_void_p()
    if status := nccl.ncclMemAlloc(ctypes.byref(address), size):
        return status
    after_case.callback(nccl.ncclMemFree, address)
    status = nccl.ncclCommRegister(world(), address, size, ctypes.byref(registered))
    return bool(address), status, nccl.ncclCommDeregister(world(), registered)
