/* Under --check, receives the calls of NVTX's memory extension, by which a pool declares its pieces.

   NVTX's headers load the tool that a variable names, and ask it to fill in a table of functions. The slots that we
   leave do nothing. api/frameworks/nvtx.py reads the calls' descriptions. */
#include <dlfcn.h>
#include <stdlib.h>

#include "internal.h"

enum { NVTX_MEMORY_MODULE = 1, NVTX_MEMORY_LAYOUT = 0x0102 };

struct nvtx_module { /* nvtxExtModuleInfo_t */
  uint16_t version, size, id, layout;
  size_t segment_count;
  struct {
    size_t id, slot_count;
    void **slots;
  } *segments;
};

/* Each takes a domain, and then a description or a heap. */
#define NVTX_CALL(name)                                                                            \
  static uint64_t name(void *domain, void *argument) {                                             \
    return vgpu_call("vgpu.api.frameworks.nvtx " #name " " #name " 0", &argument, sizeof argument, NULL); \
  }
NVTX_CALL(nvtxMemHeapRegister)
NVTX_CALL(nvtxMemHeapUnregister)
NVTX_CALL(nvtxMemHeapReset)
NVTX_CALL(nvtxMemRegionsRegister)
NVTX_CALL(nvtxMemRegionsResize)
NVTX_CALL(nvtxMemRegionsUnregister)

/* Returns 0 to decline. */
VGPU_EXPORT int InitializeInjectionNvtxExtension(struct nvtx_module *module) {
  void *const first_slots[] = {nvtxMemHeapRegister,    nvtxMemHeapUnregister, nvtxMemHeapReset,
                               nvtxMemRegionsRegister, nvtxMemRegionsResize,  nvtxMemRegionsUnregister};
  size_t count = sizeof first_slots / sizeof *first_slots;
  if (module->id != NVTX_MEMORY_MODULE || module->layout != NVTX_MEMORY_LAYOUT) return 0;
  if (!module->segment_count || module->segments->slot_count < count) return 0;
  for (size_t i = 0; i < count; i++) module->segments->slots[i] = first_slots[i];
  return 1;
}

static int is_set(const char *variable) {
  const char *value = getenv(variable);
  return value && *value;
}

int wants_nvtx_ranges(void) { return is_set("VGPU_TIMELINE") || is_set("VGPU_NVTX"); }

/* A tool that the user has named stays. */
__attribute__((constructor)) static void become_nvtx_tool(void) {
  Dl_info own;
  if ((is_set("VGPU_CHECK") || wants_nvtx_ranges()) && dladdr(become_nvtx_tool, &own))
    setenv("NVTX_INJECTION64_PATH", own.dli_fname, 0);
}
