/* Shared by the parts of libvgpu.so. */
#ifndef VGPU_INTERNAL_H
#define VGPU_INTERNAL_H

#include <elf.h>
#include <sys/types.h>

#include "shim.h"

enum { MAX_PAYLOAD = 4096, MAX_FRAMES = 32, PERMIT_SLOTS = 64, MOST_GPUS = 16 };

/* Names a function of server/internal.py for vgpu_call. */
#define INTERNAL(name) "vgpu.server.internal " #name " " #name " 0"

enum order_kind { DONE, PRINT, CALL, FIND_SYMBOL, TAKE_DESCRIPTOR, GIVE_DESCRIPTOR };
enum post_kind { DEFERRED_CALL, PERMIT, LOGGED_CALL, PYTHON_FRAME };

struct post {
  uint32_t size, kind;
  uint64_t key, python_stack;
};

/* The device's answer to a call, or something that it asks of the program before it answers. */
struct order {
  uint32_t kind;
  int32_t device;
  uint64_t words[7];
  char payload[MAX_PAYLOAD];
};

/* The device process writes this in place. */
struct shared_state {
  volatile uint64_t epoch;        /* a launch permit holds while this is unchanged */
  volatile uint32_t trace_all;    /* every call sends its stack */
  volatile uint32_t initialised;  /* the GPUs are in use, so a forked child may not use them */
  volatile uint32_t primaries[MOST_GPUS]; /* one more than the flags of each that is known to be active, or else 0 */
};
extern struct shared_state shared_state;

/* A program or a library, as it is loaded. */
struct object {
  uintptr_t inside; /* the address by which it was found */
  const char *path;
  uintptr_t base;
  const Elf64_Phdr *segments;
  int segment_count;
};

/* compilers.c */
void keep_ptx_through(const struct object *object);
int any_starts_with(int count, const char *const *options, const char *const *prefixes);

/* python_lines.c */
VGPU_EXPORT uint64_t vgpu_python_stack(void);
void forget_python_stacks(void);

/* pytorch.c */
void *pytorch_function(const char *name, void **found); /* PyTorch's own, of a name that we interpose */
size_t drop_passing_tensors(char *log, size_t size);

/* redirect.c */
uintptr_t dynamic_value(const struct object *object, int tag);
uintptr_t dynamic_address(const struct object *object, int tag);

/* nvtx.c */
int wants_nvtx_ranges(void);

/* process.c */
void die(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));
void lose_device(void) __attribute__((noreturn));
const char *shim_folder(void);
int start_device_process(void);

/* resident.c */
int ask_resident_parent(char **environment, pid_t *device);

/* wire.c */
int above_standard_streams(int descriptor);
void open_socket_pair(int type, int ends[2]);
void send_message(int socket, const void *data, size_t size, const int *descriptors, int count);
size_t obey_until_done(int socket, struct order *order);

/* transport.c */
uint32_t channel_number(void);
size_t exchange(const char *entry, const void *arguments, size_t size, void *caller, uint32_t slot, struct order *done);
void post_permit(uint64_t permit, const void *parameters, size_t size);
void log_post(enum post_kind kind, uint64_t key, uint64_t python_stack, const void *data, size_t size);
uint64_t deferred_bytes(void);

#endif
