/* NVRTC and nvJitLink turn PTX into machine code, which vgpu cannot run. Given -lineinfo they leave the PTX in their
   output, so we add that option. Programs load them by path and look functions up by handle, which a preload does
   not affect: we change the entry in the library's own symbol table instead. */
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "internal.h"

enum { MOST_OPTIONS = 4096 };

typedef int (*takes_options)(void *handle, int count, const char *const *options);

int any_starts_with(int count, const char *const *options, const char *const *prefixes) {
  for (; *prefixes; prefixes++)
    for (int i = 0; i < count; i++)
      if (options[i] && !strncmp(options[i], *prefixes, strlen(*prefixes))) return 1;
  return 0;
}

static int call_keeping_ptx(takes_options original, void *handle, int count, const char *const *options) {
  static const char *const machine_code[] = {"-arch=sm_", "--gpu-architecture=sm_", "-arch sm_", "sm_", NULL};
  static const char *const needless[] = {"-lineinfo", "--generate-line-info", "-G", "--device-debug", "-ptx", NULL};
  if (!options || count < 0 || count > MOST_OPTIONS || !any_starts_with(count, options, machine_code) ||
      any_starts_with(count, options, needless))
    return original(handle, count, options);
  const char *extended[count + 1];
  memcpy(extended, options, count * sizeof *options);
  extended[count] = "-lineinfo";
  return original(handle, count + 1, extended);
}

/* nvrtcCompileProgram and nvJitLinkCreate have the same shape, but each address needs a wrapper of its own. */
static takes_options originals[32];
#define WRAPPER(n) \
  static int wrapper##n(void *h, int c, const char *const *o) { return call_keeping_ptx(originals[0##n], h, c, o); }
#define NAME(n) wrapper##n,
#define EIGHT(each, n) each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7)
#define ALL(each) EIGHT(each, 0) EIGHT(each, 1) EIGHT(each, 2) EIGHT(each, 3)
ALL(WRAPPER)
static const takes_options wrappers[] = {ALL(NAME)};
static size_t wrapped;

static int is_wrapped_name(const char *name) {
  return !strcmp(name, "nvrtcCompileProgram") || !strcmp(name, "nvJitLinkCreate") ||
         !strncmp(name, "__nvJitLinkCreate_", strlen("__nvJitLinkCreate_"));
}

/* Symbol tables and relocated pointers are read-only by now. */
static void overwrite(const struct object *object, uintptr_t *word, uintptr_t value) {
  uintptr_t page = sysconf(_SC_PAGESIZE), offset = (uintptr_t)word - object->base;
  int protection = PROT_READ;
  for (const Elf64_Phdr *segment = object->segments; segment < object->segments + object->segment_count; segment++)
    if (segment->p_type == PT_LOAD && offset - segment->p_vaddr < segment->p_memsz)
      protection |= (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
  void *start = (void *)((uintptr_t)word & -page);
  if (mprotect(start, page, protection | PROT_WRITE)) return;
  *word = value;
  mprotect(start, page, protection);
}

static void wrap_definitions(const struct object *object) {
  Elf64_Sym *symbol = (void *)dynamic_address(object, DT_SYMTAB);
  const char *names = (void *)dynamic_address(object, DT_STRTAB);
  const uint32_t *hash_table = (void *)dynamic_address(object, DT_HASH); /* its second word counts the symbols */
  for (Elf64_Sym *end = symbol + (hash_table ? hash_table[1] : 0); symbol < end; symbol++)
    if (symbol->st_shndx != SHN_UNDEF && is_wrapped_name(names + symbol->st_name) &&
        wrapped < sizeof wrappers / sizeof *wrappers) {
      originals[wrapped] = (takes_options)(object->base + symbol->st_value);
      overwrite(object, &symbol->st_value, (uintptr_t)wrappers[wrapped++] - object->base);
    }
}

/* An object that was loaded together with the library may have been bound to it already. */
static void wrap_uses(const struct object *object, int table_tag, int size_tag) {
  const Elf64_Rela *table = (void *)dynamic_address(object, table_tag);
  for (size_t i = 0; i < dynamic_value(object, size_tag) / sizeof *table; i++) {
    uintptr_t *slot = (void *)(object->base + table[i].r_offset);
    if (!ELF64_R_SYM(table[i].r_info) || table[i].r_offset % sizeof *slot) continue;
    for (size_t n = 0; n < wrapped; n++)
      if (*slot == (uintptr_t)originals[n]) overwrite(object, slot, (uintptr_t)wrappers[n]);
  }
}

void keep_ptx_through(const struct object *object) {
  const char *slash = strrchr(object->path, '/'), *file = slash ? slash + 1 : object->path;
  if (!strncmp(file, "libnvrtc", strlen("libnvrtc")) || !strncmp(file, "libnvJitLink", strlen("libnvJitLink")))
    wrap_definitions(object);
  else if (wrapped) {
    wrap_uses(object, DT_JMPREL, DT_PLTRELSZ);
    wrap_uses(object, DT_RELA, DT_RELASZ);
  }
}
