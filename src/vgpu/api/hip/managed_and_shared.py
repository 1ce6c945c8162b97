"""Managed memory's hints, and sharing memory and events between processes."""

from vgpu.api.cuda import interprocess, managed
from vgpu.api.hip.library import hip

hip.share(managed.advise_by_ordinal, "hipMemAdvise")
hip.share(managed.prefetch_by_ordinal, "hipMemPrefetchAsync")
hip.share(managed.advise, "hipMemAdvise_v2")
hip.share(managed.prefetch, "hipMemPrefetchAsync_v2")
hip.share(managed.cudaMemRangeGetAttribute, "hipMemRangeGetAttribute")
hip.share(managed.cudaMemRangeGetAttributes, "hipMemRangeGetAttributes")
hip.share(managed.cudaStreamAttachMemAsync, "hipStreamAttachMemAsync")
hip.share(interprocess.cudaIpcGetMemHandle, "hipIpcGetMemHandle")
hip.share(interprocess.cudaIpcOpenMemHandle, "hipIpcOpenMemHandle")
hip.share(interprocess.cudaIpcCloseMemHandle, "hipIpcCloseMemHandle")
hip.share(interprocess.cudaIpcGetEventHandle, "hipIpcGetEventHandle")
hip.share(interprocess.cudaIpcOpenEventHandle, "hipIpcOpenEventHandle")
hip.share(interprocess.cudaMemPoolExportToShareableHandle, "hipMemPoolExportToShareableHandle")
hip.share(interprocess.cudaMemPoolImportFromShareableHandle, "hipMemPoolImportFromShareableHandle")
hip.share(interprocess.cudaMemPoolExportPointer, "hipMemPoolExportPointer")
hip.share(interprocess.cudaMemPoolImportPointer, "hipMemPoolImportPointer")
