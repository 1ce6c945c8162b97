/* libvgpu-watch.so notes the program's own accesses to memory that queued work may use, for the check `host-race`.
   It is preloaded only when that check is on. docs/checks-host.md explains it. */
#ifndef VGPU_WATCH_H
#define VGPU_WATCH_H

#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <ucontext.h>

#include "shim.h"

#define PER_THREAD static __thread __attribute__((tls_model("initial-exec")))

/* Defines `next_name()`, which gives the definition that ours hides. It is looked up as the program starts: `dlsym`
   is not safe in a signal handler, and it discards a message that the program is about to take from `dlerror`. */
#define HIDES(type, name)                                      \
  static type *next_##name(void) {                             \
    static type *found;                                        \
    if (!found) found = (type *)dlsym(RTLD_NEXT, #name);       \
    return found;                                              \
  }                                                            \
  __attribute__((constructor)) static void find_##name(void) { \
    if (!next_##name()) dlerror();                             \
  }

enum { NOT_HELD = -2 };

/* accesses.c. The first two say whether the signal was meant for us. */
int take_fault(uintptr_t address, ucontext_t *context);
int take_step(ucontext_t *context);
int hold_open(uintptr_t start, uintptr_t end);
int hold_open_if_pointed_at(const uintptr_t *words, int count);
void let_go(int hold);
void note_transfer(uintptr_t start, uintptr_t size, int writes);

/* signals.c */
void install_handlers(void);

#endif
