"""Advice on managed memory, and sharing with other processes. These calls are the runtime's under other names."""

from vgpu.api.cuda import interprocess, managed
from vgpu.api.cuda.driver.library import share

share(managed.advise_by_ordinal, "cuMemAdvise")
share(managed.advise, "cuMemAdvise_v2")
share(managed.prefetch_by_ordinal, "cuMemPrefetchAsync")
share(managed.prefetch, "cuMemPrefetchAsync_v2")
share(managed.prefetch_batch, "cuMemPrefetchBatchAsync", "cuMemDiscardAndPrefetchBatchAsync")
share(managed.cudaMemDiscardBatchAsync, "cuMemDiscardBatchAsync")
share(managed.cudaMemRangeGetAttribute, "cuMemRangeGetAttribute")
share(managed.cudaMemRangeGetAttributes, "cuMemRangeGetAttributes")
share(managed.cudaStreamAttachMemAsync, "cuStreamAttachMemAsync")
share(interprocess.cudaIpcGetMemHandle, "cuIpcGetMemHandle")
share(interprocess.cudaIpcOpenMemHandle, "cuIpcOpenMemHandle", "cuIpcOpenMemHandle_v2")
share(interprocess.cudaIpcCloseMemHandle, "cuIpcCloseMemHandle")
share(interprocess.cudaIpcGetEventHandle, "cuIpcGetEventHandle")
share(interprocess.cudaIpcOpenEventHandle, "cuIpcOpenEventHandle")
share(interprocess.cudaMemPoolExportToShareableHandle, "cuMemPoolExportToShareableHandle")
share(interprocess.cudaMemPoolImportFromShareableHandle, "cuMemPoolImportFromShareableHandle")
share(interprocess.cudaMemPoolExportPointer, "cuMemPoolExportPointer")
share(interprocess.cudaMemPoolImportPointer, "cuMemPoolImportPointer")
