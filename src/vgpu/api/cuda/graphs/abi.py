"""The structures of graph calls. A test compares each with the type `C_NAME`; the driver's are laid out alike."""

from ctypes import Structure, c_int, c_size_t, c_ubyte, c_uint, c_uint64

from vgpu.api.cuda.abi import c_pointer


class KernelParameters(Structure):
    """From CUDA 12 on, the driver's goes on with a library's kernel and a context."""

    C_NAME = "cudaKernelNodeParams"
    _fields_ = (
        ("func", c_pointer),
        ("gridDim", c_uint * 3),
        ("blockDim", c_uint * 3),
        ("sharedMemBytes", c_uint),
        ("kernelParams", c_pointer),
        ("extra", c_pointer),
    )


class FillParameters(Structure):
    C_NAME = "cudaMemsetParams"
    _fields_ = (
        ("dst", c_pointer),
        ("pitch", c_size_t),
        ("value", c_uint),
        ("elementSize", c_uint),
        ("width", c_size_t),
        ("height", c_size_t),
    )


class HostParameters(Structure):
    C_NAME = "cudaHostNodeParams"
    _fields_ = (("fn", c_pointer), ("userData", c_pointer))


class AllocationParameters(Structure):
    C_NAME = "cudaMemAllocNodeParams"
    _fields_ = (
        ("poolProps", c_ubyte * 88),
        ("accessDescs", c_pointer),
        ("accessDescCount", c_size_t),
        ("bytesize", c_size_t),
        ("dptr", c_pointer),
    )


class BatchParameters(Structure):
    C_NAME = "CUDA_BATCH_MEM_OP_NODE_PARAMS"
    _fields_ = (("ctx", c_pointer), ("count", c_uint), ("paramArray", c_pointer), ("flags", c_uint))


class ConditionalParameters(Structure):
    C_NAME = "cudaConditionalNodeParams"
    _fields_ = (("handle", c_uint64), ("type", c_int), ("size", c_uint), ("phGraph_out", c_pointer))


class SemaphoreParameters(Structure):
    """Those of a wait are laid out alike."""

    C_NAME = "cudaExternalSemaphoreSignalNodeParams"
    _fields_ = (("extSemArray", c_pointer), ("paramsArray", c_pointer), ("numExtSems", c_uint))


class InstantiateParameters(Structure):
    C_NAME = "cudaGraphInstantiateParams"
    _fields_ = (("flags", c_uint64), ("uploadStream", c_pointer), ("errNode_out", c_pointer), ("result_out", c_int))


class UpdateResult(Structure):
    C_NAME = "cudaGraphExecUpdateResultInfo"
    _fields_ = (("result", c_int), ("errorNode", c_pointer), ("errorFromNode", c_pointer))
