/* Receives NVTX's ranges and marks, for --timeline and `vgpu ncu --nvtx`. api/frameworks/ranges.py has the rest. */
#include <stdlib.h>

#include "internal.h"

enum { CALLBACKS_TABLE = 1, CORE_MODULE = 1, DOMAIN_MODULE = 5 };
enum { ATTRIBUTES, NARROW, WIDE };

struct nvtx_callbacks { /* NvtxExportTableCallbacks */
  size_t size;
  int (*slots_of)(int module, void ****slots, unsigned *count);
};

/* Each makes two functions: one for the default domain, and one that takes a domain first. */
#define NVTX_CALL(name, form)                                                                             \
  static uint64_t name##_##form##_in(uint64_t domain, uint64_t last) {                                    \
    uint64_t arguments[] = {domain, last, form};                                                          \
    const char *entry = "vgpu.api.frameworks.ranges nvtx_" #name " nvtx_" #name " 0";                     \
    return vgpu_call(entry, arguments, sizeof arguments, __builtin_return_address(0));                    \
  }                                                                                                       \
  __attribute__((unused)) static uint64_t name##_##form(uint64_t last) { return name##_##form##_in(0, last); }
#define NVTX_CALLS(name) NVTX_CALL(name, ATTRIBUTES) NVTX_CALL(name, NARROW) NVTX_CALL(name, WIDE)
NVTX_CALLS(mark)
NVTX_CALLS(start)
NVTX_CALLS(push)
NVTX_CALL(end, ATTRIBUTES)
NVTX_CALL(pop, ATTRIBUTES)
NVTX_CALL(keep, NARROW)
NVTX_CALL(keep, WIDE)

static uint64_t pop_in(uint64_t domain) { return pop_ATTRIBUTES_in(domain, 0); }
static uint64_t pop(void) { return pop_in(0); }

static void fill_slots(const struct nvtx_callbacks *callbacks, int module, void *const *functions, size_t count) {
  void ***slots;
  unsigned slot_count;
  if (!callbacks->slots_of(module, &slots, &slot_count)) return;
  for (size_t i = 0; i < count && i < slot_count; i++)
    if (functions[i] && slots[i]) *slots[i] = functions[i];
}

/* Returns 0 to decline. */
VGPU_EXPORT int InitializeInjectionNvtx2(const void *(*table_of)(uint32_t)) {
  void *const core[] = {NULL,       mark_ATTRIBUTES, mark_NARROW,     mark_WIDE,   start_ATTRIBUTES, start_NARROW,
                        start_WIDE, end_ATTRIBUTES,  push_ATTRIBUTES, push_NARROW, push_WIDE,        pop};
  void *const in_domains[] = {NULL,   mark_ATTRIBUTES_in,    start_ATTRIBUTES_in, end_ATTRIBUTES_in, push_ATTRIBUTES_in,
                              pop_in, [10] = keep_NARROW_in, keep_WIDE_in,        keep_NARROW,       keep_WIDE};
  const struct nvtx_callbacks *callbacks = table_of(CALLBACKS_TABLE);
  if (!callbacks || !wants_nvtx_ranges()) return 0;
  fill_slots(callbacks, CORE_MODULE, core, sizeof core / sizeof *core);
  fill_slots(callbacks, DOMAIN_MODULE, in_domains, sizeof in_domains / sizeof *in_domains);
  return 1;
}
