"""Advice on managed memory, and sharing with other processes. These calls are the runtime's under other names."""

from vgpu.api.cuda import interprocess, managed
from vgpu.api.cuda.driver.library import driver

driver.share(managed.advise_by_ordinal, "cuMemAdvise")
driver.share(managed.advise, "cuMemAdvise_v2")
driver.share(managed.prefetch_by_ordinal, "cuMemPrefetchAsync")
driver.share(managed.prefetch, "cuMemPrefetchAsync_v2")
driver.share(managed.prefetch_batch, "cuMemPrefetchBatchAsync", "cuMemDiscardAndPrefetchBatchAsync")
driver.share(managed.cudaMemDiscardBatchAsync, "cuMemDiscardBatchAsync")
driver.share(managed.cudaMemRangeGetAttribute, "cuMemRangeGetAttribute")
driver.share(managed.cudaMemRangeGetAttributes, "cuMemRangeGetAttributes")
driver.share(managed.cudaStreamAttachMemAsync, "cuStreamAttachMemAsync")
driver.share(interprocess.cudaIpcGetMemHandle, "cuIpcGetMemHandle")
driver.share(interprocess.cudaIpcOpenMemHandle, "cuIpcOpenMemHandle", "cuIpcOpenMemHandle_v2")
driver.share(interprocess.cudaIpcCloseMemHandle, "cuIpcCloseMemHandle")
driver.share(interprocess.cudaIpcGetEventHandle, "cuIpcGetEventHandle")
driver.share(interprocess.cudaIpcOpenEventHandle, "cuIpcOpenEventHandle")
driver.share(interprocess.cudaMemPoolExportToShareableHandle, "cuMemPoolExportToShareableHandle")
driver.share(interprocess.cudaMemPoolImportFromShareableHandle, "cuMemPoolImportFromShareableHandle")
driver.share(interprocess.cudaMemPoolExportPointer, "cuMemPoolExportPointer")
driver.share(interprocess.cudaMemPoolImportPointer, "cuMemPoolImportPointer")
