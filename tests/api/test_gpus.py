import ctypes
import errno
import os
import signal
import struct

import pytest
from support.programs import SIMULATED, build, output_of, run


def test_a_card_larger_than_the_host_can_be_filled(simulated):
    assert output_of("--gpu", "nvidia/h200", simulated, "whole_card").splitlines() == [
        "size >> 30 = 139",
        "cudaMalloc(&all, size): cudaSuccess",
        "cudaMalloc(&more, 8 << 20): cudaErrorMemoryAllocation",
        "fetch(last) = 3",
        "fetch(last) = 0",
        "cudaMalloc(&more, size): cudaSuccess",
    ]


def test_the_host_cannot_touch_device_memory(simulated):
    assert run(simulated, "host_dereference").returncode == -signal.SIGSEGV


def test_peers(simulated):
    result = run("--count", 2, simulated, "two_gpus")
    assert result.stdout.splitlines() == [
        "count = 2",
        "can = 1",
        "fetch(second) = 5",
        "add<<<1, 1, 0, stream>>>(second, 1): cudaErrorInvalidResourceHandle",
        "cudaEventRecord(event): cudaErrorInvalidResourceHandle",
        "cudaDeviceEnablePeerAccess(0, 0): cudaSuccess",
        "cudaDeviceEnablePeerAccess(0, 0): cudaErrorPeerAccessAlreadyEnabled",
        "fetch(first) = 10",
        "everywhere = 2",
        "cudaDeviceDisablePeerAccess(0): cudaSuccess",
        "cudaDeviceSynchronize(): cudaErrorIllegalAddress",
        "fetch(first) = 10",
    ]
    assert "on GPU 0, and GPU 1 has not been given access" in result.stderr


def test_a_free_waits_for_another_gpus_copy(simulated):
    assert output_of("--count", 2, simulated, "free_during_peer_copy") == "fetch(target) = 5\n"


def test_sixteen_gpus_each_run_kernels(simulated):
    assert output_of("--count", 16, simulated, "every_gpu") == "".join(
        f"0000:{i + 1:02X}:00.0 {i}\n" for i in range(16)
    )


def test_visible_devices_are_renumbered(simulated):
    output = output_of("--count", 4, simulated, "every_gpu", env={"CUDA_VISIBLE_DEVICES": "3,1,9,0"})
    assert output == "0000:04:00.0 0\n0000:02:00.0 1\n"


def test_null_stream_is_the_threads_own_when_built_so(simulated):
    per_thread = build(SIMULATED, "--default-stream", "per-thread", "-cudart", "shared")
    assert output_of(simulated, "null_stream") == "cudaStreamQuery(0): cudaErrorNotReady\n"
    assert output_of(per_thread, "null_stream") == "cudaStreamQuery(0): cudaSuccess\n"


def test_registering_keeps_a_neighbours_writes(simulated):
    assert output_of(simulated, "register_beside_a_writer") == "page.registered = 100\nlost = 0\n"


def test_a_callback_that_waits_is_refused(simulated):
    statuses = [line.split()[1] for line in run(simulated, "wait_in_callback").stdout.splitlines()]
    assert statuses == ["cudaErrorNotPermitted", "cudaSuccess"]


def test_shared_memory_can_be_imported_only_into_its_own_pool(simulated):
    results = [line.split()[-1] for line in output_of(simulated, "shared_pools").splitlines()]
    assert results == ["cudaErrorInvalidValue", "cudaSuccess", "7"]


def test_kernels_write_through_a_registered_mapping_to_its_file(simulated):
    assert output_of(simulated, "registered_file") == "stored = 6\nmapped[2000] = 6\n"


def test_a_fault_stops_the_launches_behind_it(simulated):
    result = run(simulated, "fault_among_repeats")
    assert result.stdout == "cudaDeviceSynchronize(): cudaErrorIllegalAddress\n*pinned = 2000\n"
    assert result.stderr.count("out-of-bounds") == 1


@pytest.mark.parametrize("megabytes", [9, 33])
def test_large_copies(simulated, megabytes):
    assert output_of(simulated, "large_copies", megabytes).splitlines() == [
        "memcmp(source, result, size) = 0",
        "result[size] = 0",
        "cudaMemcpy((void*)4096, device, size, cudaMemcpyDeviceToHost): cudaErrorInvalidValue",
    ]


def test_sandbox_that_refuses_process_vm_readv(simulated):
    def refuse():
        load_number, jump_if_equal, give, allow, fail = 0x20, 0x15, 0x06, 0x7FFF0000, 0x50000 | errno.EPERM
        read, write = {"x86_64": (310, 311), "aarch64": (270, 271)}[os.uname().machine]
        steps = [(load_number, 0, 0, 0), (jump_if_equal, 2, 0, read), (jump_if_equal, 1, 0, write)]
        steps += [(give, 0, 0, allow), (give, 0, 0, fail)]
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
        no_new_privileges, set_seccomp, with_filter = 38, 22, 2
        prctl = ctypes.CDLL(None).prctl
        assert not prctl(no_new_privileges, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        assert not prctl(
            set_seccomp, ctypes.c_ulong(with_filter), struct.pack("HP", len(steps), ctypes.addressof(code))
        )

    assert output_of(simulated, "correct", preexec_fn=refuse).endswith("fetch(value) = 7\n")


def test_unsupported_call_is_named_once(simulated):
    result = run(simulated, "unsupported_call")
    assert result.stdout.count("cudaErrorNotSupported") == 3
    assert result.stderr.count("cudaGraphicsMapResources (CUDA runtime) is not supported") == 1


def test_trace_shows_calls_and_reasons(simulated):
    trace = run("--trace", simulated, "double_free").stderr
    assert "vgpu: cudaMalloc(0x" in trace
    assert ") = 1: the pointer is not one that this call can free" in trace
