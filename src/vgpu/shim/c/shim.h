/* What the generated entry points use from libvgpu.so. server/protocol.py holds the other side of each layout. */
#ifndef VGPU_SHIM_H
#define VGPU_SHIM_H

#include <stddef.h>
#include <stdint.h>

#define VGPU_EXPORT __attribute__((visibility("default")))

struct vgpu_dim3 {
  uint32_t x, y, z;
};

/* `entry` names the Python function, as "module function exported-name version". `caller` is the return address,
   or NULL to send the whole call stack. */
VGPU_EXPORT uint64_t vgpu_call(const char *entry, const void *arguments, size_t size, void *caller);

/* Does not wait, and does not start the device process: the call is replayed to each one that starts later. */
VGPU_EXPORT void vgpu_defer(const char *entry, const void *arguments, size_t size);

/* Only logs the call. The device makes it before any later call or launch, of any thread. */
VGPU_EXPORT void vgpu_log(const char *entry, const void *arguments, size_t size);

/* Like vgpu_call, but a launch that the device has already accepted with the same arguments is sent without waiting.
   The address of the kernel's arguments comes last in `arguments`. */
VGPU_EXPORT uint64_t vgpu_launch(const char *entry, const void *arguments, size_t size);

/* Reports an entry point that is known by name only, and returns its library's status for that. */
VGPU_EXPORT int vgpu_missing(const char *library, const char *name);

/* The calling thread's state. The device is -1 until the device process has named it. */
VGPU_EXPORT int *vgpu_last_error(void);
VGPU_EXPORT int vgpu_current_device(void);

/* The flags of a GPU's primary context, if that is known to be active, or else -1. */
VGPU_EXPORT int vgpu_active_primary(uint32_t ordinal);

/* The program has read a failure as the last error. */
VGPU_EXPORT void vgpu_error_read(void);

/* The thread's next launch is a <<<...>>>, whose result the program cannot see. */
VGPU_EXPORT void vgpu_discard_next_result(void);

#endif
