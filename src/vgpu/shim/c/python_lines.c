/* The Python lines from which a thread makes a call.

   Most calls are made without the interpreter's lock, and taking it here could deadlock. So a thread reads its own
   frames in place, which cannot change meanwhile. A stack is sent as one number, and described once, when it is new. */
#include <dlfcn.h>
#include <string.h>
#include <sys/prctl.h>

#include "internal.h"

enum { MAX_PYTHON_FRAMES = 128, STACKS_KEPT = 1 << 16, MAX_NAME = 400, MAX_THREAD_NAME = 16 };

/* Offsets in the interpreter's structures. frameworks/lines.py finds them. */
struct python_layout {
  int64_t frame_holder; /* in a thread's state; 0 if that holds its frame itself */
  int64_t frame, previous, code, instruction, type, file, function;
  int64_t bytecode; /* in a code object; 0 where a frame counts its instruction instead of pointing at it */
};

struct python_frame {
  const void *code;
  int offset;
};

static struct python_layout layout;
static volatile int knows_layout;
static const void *code_type;
static void *(*thread_state)(void);
static int (*line_at)(const void *code, int offset);
static ssize_t (*text_length)(const void *text);
static uint32_t (*text_character)(const void *text, ssize_t index);

static uint64_t described[STACKS_KEPT];
static uint64_t lent_stack;
static char borrowers[MAX_THREAD_NAME];

/* NULL, as the interpreter shuts down, stops the reading. */
VGPU_EXPORT void vgpu_read_python_lines(const struct python_layout *found) {
  if (found) {
    layout = *found;
    code_type = dlsym(RTLD_DEFAULT, "PyCode_Type");
    thread_state = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    line_at = dlsym(RTLD_DEFAULT, "PyCode_Addr2Line");
    text_length = dlsym(RTLD_DEFAULT, "PyUnicode_GetLength");
    text_character = dlsym(RTLD_DEFAULT, "PyUnicode_ReadChar");
  }
  knows_layout = found != NULL;
}

/* Threads whose names start with `prefix` work for the one whose stack this is, and count as called from there. */
VGPU_EXPORT void vgpu_lend_python_stack(uint64_t stack, const char *prefix) {
  strncpy(borrowers, prefix, sizeof borrowers - 1);
  __atomic_store_n(&lent_stack, stack, __ATOMIC_RELEASE);
}

static uint64_t borrowed_stack(void) {
  static __thread char name[MAX_THREAD_NAME];
  uint64_t stack = __atomic_load_n(&lent_stack, __ATOMIC_ACQUIRE);
  if (stack && !*name) prctl(PR_GET_NAME, name);
  return stack && !strncmp(name, borrowers, strlen(borrowers)) ? stack : 0;
}

void forget_python_stacks(void) { memset(described, 0, sizeof described); }

static const char *field(const void *structure, int64_t offset) { return *(char **)((const char *)structure + offset); }

/* Innermost first. */
static int read_frames(struct python_frame *frames) {
  const char *holder = thread_state();
  if (holder && layout.frame_holder) holder = field(holder, layout.frame_holder);
  const char *frame = holder ? field(holder, layout.frame) : NULL;
  int count = 0;
  for (; frame && count < MAX_PYTHON_FRAMES; frame = field(frame, layout.previous)) {
    const char *code = (char *)((uintptr_t)field(frame, layout.code) & ~7); /* the low bits are tags */
    if (!code || field(code, layout.type) != code_type) continue;
    int offset = layout.bytecode ? field(frame, layout.instruction) - (code + layout.bytecode)
                                 : 2 * *(const int *)(frame + layout.instruction);
    frames[count++] = (struct python_frame){code, offset};
  }
  return count;
}

static uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15;
  return hash ^ hash >> 32;
}

/* The address of a code object is used again once it is freed, so more than that goes into a stack's number. */
static uint64_t stack_with(uint64_t caller, struct python_frame frame) {
  uint64_t place = (uint64_t)line_at(frame.code, -1) << 32 | (uint32_t)frame.offset;
  uint64_t hash = mix(mix(caller, (uintptr_t)frame.code), place);
  return mix(mix(hash, (uintptr_t)field(frame.code, layout.file)), (uintptr_t)field(frame.code, layout.function));
}

/* In UTF-32, with a zero after it. */
static uint32_t *append_name(uint32_t *end, const void *text) {
  for (ssize_t i = 0; i < text_length(text) && i < MAX_NAME; i++) *end++ = text_character(text, i);
  *end++ = 0;
  return end;
}

static void describe(uint64_t stack, uint64_t caller, struct python_frame frame) {
  uint32_t words[1 + 2 * (MAX_NAME + 1)] = {line_at(frame.code, frame.offset)};
  uint32_t *end = append_name(words + 1, field(frame.code, layout.file));
  end = append_name(end, field(frame.code, layout.function));
  log_post(PYTHON_FRAME, stack, caller, words, (end - words) * sizeof *words);
}

VGPU_EXPORT uint64_t vgpu_python_stack(void) {
  if (!knows_layout) return 0;
  struct python_frame frames[MAX_PYTHON_FRAMES];
  uint64_t stack = borrowed_stack();
  for (int count = read_frames(frames); count--;) {
    uint64_t caller = stack;
    stack = stack_with(caller, frames[count]);
    if (described[stack % STACKS_KEPT] != stack) {
      describe(stack, caller, frames[count]);
      described[stack % STACKS_KEPT] = stack;
    }
  }
  return stack;
}
