"""NCCL's operations against NumPy. `nccl_ranks.py SCENARIO` runs under `vgpu run --count 3`."""

import ctypes
import multiprocessing
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_int, c_size_t, c_void_p
from math import inf, nan

import numpy as np
from calls import Device, Library, runtime, scalar
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2

nccl = Library("libnccl.so.2", "nccl")
RANKS = 3
INT, FLOAT, E4M3, E5M2 = 2, 7, 10, 11
SUM, PRODUCT, MAX, MIN, AVERAGE = range(5)
DATA = np.arange(RANKS * RANKS * 2, dtype="i4").reshape(RANKS, RANKS * 2) * 7 % 23 - 11
ALL, PART = c_size_t(RANKS * 2), c_size_t(2)


class UniqueId(ctypes.Structure):
    _fields_ = (("internal", ctypes.c_ubyte * 128),)


def grouped(communicators, call, data=DATA):
    """Each rank's buffer after `call(buffer, rank, communicator)`, all on one thread."""
    buffers = []
    nccl.GroupStart()
    for rank, communicator in enumerate(communicators):
        runtime.cudaSetDevice(rank)
        buffers.append(Device(data[rank]))
        call(buffers[-1], rank, c_void_p(communicator))
    nccl.GroupEnd()
    return np.array([runtime.cudaSetDevice(rank) or buffer.get() for rank, buffer in enumerate(buffers)])


def one_thread():
    nccl.CommInitAll(communicators := (c_void_p * RANKS)(), RANKS, None)
    reductions = [DATA.sum(0), DATA.prod(0), DATA.max(0), DATA.min(0), np.trunc(DATA.mean(0))]
    for operator, expected in enumerate(reductions):
        found = grouped(communicators, lambda x, _, c, op=operator: nccl.AllReduce(x, x, ALL, INT, op, c, None))
        assert (found == expected).all()
    found = grouped(communicators, lambda x, _, c: nccl.Reduce(x, x, ALL, INT, SUM, 1, c, None))
    assert (found == [DATA[0], DATA.sum(0), DATA[2]]).all()
    found = grouped(communicators, lambda x, _, c: nccl.ReduceScatter(x, x, PART, INT, SUM, c, None))
    assert (found[:, :2].ravel() == DATA.sum(0)).all()
    assert (grouped(communicators, lambda x, _, c: nccl.Bcast(x, ALL, INT, 2, c, None)) == DATA[2]).all()
    assert (
        grouped(communicators, lambda x, _, c: nccl.AllGather(x, x, PART, INT, c, None)) == DATA[:, :2].ravel()
    ).all()
    found = grouped(communicators, lambda x, _, c: nccl.AlltoAll(x, x, PART, INT, c, None))
    assert (found.reshape(RANKS, RANKS, 2) == DATA.reshape(RANKS, RANKS, 2).swapaxes(0, 1)).all()

    def pass_on(x, rank, communicator):
        nccl.Recv(x, ALL, INT, (rank - 1) % RANKS, communicator, None)
        nccl.Send(x, ALL, INT, (rank + 1) % RANKS, communicator, None)

    def weighted_sum(x, rank, communicator):
        nccl.RedOpCreatePreMulSum(byref(operator := c_int()), scalar(rank, "f4"), FLOAT, 1, communicator)
        nccl.AllReduce(x, x, ALL, FLOAT, operator, communicator, None)

    assert (grouped(communicators, pass_on) == np.roll(DATA, 1, 0)).all()
    assert (grouped(communicators, weighted_sum, DATA.astype("f4")) == np.arange(RANKS) @ DATA).all()

    properties = (ctypes.c_uint * 10)(36, 0, 0xCAFEBEEF, 22900, *[9] * 6)  # its size leaves out the last word
    nccl.CommQueryProperties(c_void_p(communicators[1]), properties)
    assert properties[4:] == [1, RANKS, 1, 1, 0, 9]


def special_values():
    """The expected values follow from the kernels in NCCL's source: fmaxf, and fp8 through saturating casts."""
    nccl.CommInitAll(communicators := (c_void_p * RANKS)(), RANKS, None)

    def reduced(kind, dtype, operator, *columns):
        data = np.array(columns).T.astype(dtype)
        count = c_size_t(len(columns))
        found = grouped(communicators, lambda x, _, c: nccl.AllReduce(x, x, count, kind, operator, c, None), data)
        return found[0].astype("f8").tolist()

    for kind, dtype in {6: "f2", FLOAT: "f4", 8: "f8", 9: bfloat16, E4M3: float8_e4m3fn, E5M2: float8_e5m2}.items():
        with_nans = [nan, 1, 2], [1, nan, 2], [1, 2, nan]
        assert reduced(kind, dtype, MAX, *with_nans) == [2, 2, 2]
        assert reduced(kind, dtype, MIN, *with_nans) == [1, 1, 1]
        assert np.isnan(reduced(kind, dtype, MAX, [nan] * 3) + reduced(kind, dtype, SUM, *with_nans)).all()
    assert reduced(E4M3, float8_e4m3fn, SUM, [448, 448, 1], [-448, -448, 256]) == [448, -192]
    assert reduced(E5M2, float8_e5m2, PRODUCT, [4096, 4096, 1], [inf, -1, 1]) == [57344, -57344]
    assert reduced(E4M3, float8_e4m3fn, AVERAGE, [13, 0, 0]) == [4.5]  # a third is 0.34375 in this type
    assert reduced(6, "f2", SUM, [60000, 60000, 0]) == [inf]


def one_rank(secret, rank):
    runtime.cudaSetDevice(rank)
    world, x = nccl.create("CommInitRank", RANKS, UniqueId.from_buffer_copy(secret), rank), Device(DATA[rank])
    nccl.CommSplit(world, rank % 2, -rank, byref(half := c_void_p()), None)
    nccl.Bcast(x, ALL, INT, 0, half, None)
    nccl.AllReduce(x, x, ALL, INT, SUM, world, None)
    assert (x.get() == DATA[1] + 2 * DATA[2]).all()
    nccl.CommDestroy(world)


def processes():
    secret = bytes(nccl.create("GetUniqueId", kind=UniqueId))
    with multiprocessing.get_context("spawn").Pool(RANKS) as pool:
        pool.starmap(one_rank, [(secret, rank) for rank in range(RANKS)], 1)


def mismatch():
    nccl.CommInitAll(communicators := (c_void_p * 2)(), 2, None)
    x = Device(DATA[0])
    for rank in range(2):
        nccl.AllReduce(x, x, c_size_t(1 + rank), INT, SUM, c_void_p(communicators[rank]), None)
    assert runtime.cudaDeviceSynchronize() != 0


def abort():
    nccl.CommInitAll(communicators := (c_void_p * 2)(), 2, None)
    x = Device(DATA[0])
    nccl.AllReduce(x, x, ALL, INT, SUM, c_void_p(communicators[0]), None)
    nccl.CommAbort(c_void_p(communicators[0]))
    assert (x.get() == DATA[0]).all()


def on_each_rank(calls, communicators):
    """`calls(buffer, peer, communicator)` on two ranks, each with a thread. Gives the status of each GPU afterwards."""

    def one(rank):
        runtime.cudaSetDevice(rank)
        calls(Device(DATA[rank]), 1 - rank, *(c_void_p(each[rank]) for each in communicators))
        return runtime.cudaDeviceSynchronize()

    with ThreadPoolExecutor(2) as pool:
        print(*pool.map(one, range(2)))


def pair():
    nccl.CommInitAll(communicators := (c_void_p * 2)(), 2, None)
    return communicators


def send_first(x, peer, communicator):
    nccl.Send(x, ALL, INT, peer, communicator, None)
    nccl.Recv(x, ALL, INT, peer, communicator, None)


def sends_first():
    on_each_rank(lambda *given: [send_first(*given) for _ in range(100)], [pair()])


def communicators_in_two_orders():
    def calls(x, peer, *communicators):
        for communicator in communicators[:: 1 if peer else -1]:
            nccl.AllReduce(x, x, ALL, INT, SUM, communicator, None)

    on_each_rank(calls, [pair(), pair()])


def late_helper_thread():
    """The thread that made both communicators waits in one, before any call on the other."""
    communicators = pair()

    def reduce(rank):
        time.sleep(0.6 * rank)
        runtime.cudaSetDevice(rank)
        x = Device(DATA[rank])
        nccl.AllReduce(x, x, ALL, INT, SUM, c_void_p(communicators[rank]), None)
        return runtime.cudaDeviceSynchronize()

    with ThreadPoolExecutor(1) as pool:
        helper = pool.submit(reduce, 1)
        print(reduce(0), helper.result())


def receive_first(secret, rank):
    runtime.cudaSetDevice(rank)
    nccl.CommInitRank(byref(world := c_void_p()), RANKS, UniqueId.from_buffer_copy(secret), rank)
    x = Device(DATA[rank])
    nccl.Recv(x, ALL, INT, (rank - 1) % RANKS, world, None)
    nccl.Send(x, ALL, INT, (rank + 1) % RANKS, world, None)
    return runtime.cudaDeviceSynchronize()


def ring_of_processes():
    secret = bytes(nccl.create("GetUniqueId", kind=UniqueId))
    with multiprocessing.get_context("spawn").Pool(RANKS) as pool:
        print(*pool.starmap(receive_first, [(secret, rank) for rank in range(RANKS)], 1))


def late_but_in_order():
    def calls(x, peer, communicator):
        time.sleep(0.6 * peer)
        for call in (nccl.Send, nccl.Recv)[:: 1 if peer else -1]:
            call(x, ALL, INT, peer, communicator, None)
        nccl.GroupStart()
        send_first(x, peer, communicator)
        nccl.GroupEnd()

    on_each_rank(calls, [pair()])


if __name__ == "__main__":
    globals()[sys.argv[1]]()
