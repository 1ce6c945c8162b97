"""The calls that HIP takes from CUDA's driver API to name GPUs and contexts."""

from vgpu.api.cuda import devices
from vgpu.api.cuda.driver import contexts
from vgpu.api.hip.library import hip

hip.share(contexts.cuDeviceGet, "hipDeviceGet")
hip.share(contexts.cuDeviceGetName, "hipDeviceGetName")
hip.share(contexts.cuDeviceComputeCapability, "hipDeviceComputeCapability")
hip.share(contexts.cuDevicePrimaryCtxRetain, "hipDevicePrimaryCtxRetain")
hip.share(contexts.cuDevicePrimaryCtxRelease, "hipDevicePrimaryCtxRelease")
hip.share(contexts.cuDevicePrimaryCtxReset, "hipDevicePrimaryCtxReset")
hip.share(contexts.cuDevicePrimaryCtxSetFlags, "hipDevicePrimaryCtxSetFlags")
hip.share(contexts.cuDevicePrimaryCtxGetState, "hipDevicePrimaryCtxGetState")
hip.share(contexts.cuCtxCreate, "hipCtxCreate")
hip.share(contexts.cuCtxDestroy, "hipCtxDestroy")
hip.share(contexts.cuCtxPushCurrent, "hipCtxPushCurrent")
hip.share(contexts.cuCtxPopCurrent, "hipCtxPopCurrent")
hip.share(contexts.cuCtxSetCurrent, "hipCtxSetCurrent")
hip.share(contexts.cuCtxGetCurrent, "hipCtxGetCurrent")
hip.share(contexts.cuCtxGetDevice, "hipCtxGetDevice")
hip.share(contexts.cuCtxGetFlags, "hipCtxGetFlags")
hip.share(devices.cudaDeviceSynchronize, "hipCtxSynchronize")
hip.share(contexts.cuCtxEnablePeerAccess, "hipCtxEnablePeerAccess")
hip.share(contexts.cuCtxDisablePeerAccess, "hipCtxDisablePeerAccess")
