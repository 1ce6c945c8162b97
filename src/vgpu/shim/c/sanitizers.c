/* AddressSanitizer aborts a program whose first library is not its own, and ours are preloaded. They replace none of
   the functions that it watches. Said here as well as in ASAN_OPTIONS, it holds when the user sets that variable. */
#include "internal.h"

VGPU_EXPORT const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }
