/* XLA, Pallas and TensorFlow run ptxas as a program, each finding it in its own way, and load the machine code that it
   makes. With -lineinfo it leaves the PTX in that code. The shim is preloaded into ptxas too, so it adds the option
   there. Only those frameworks ask for this, since a build's products must stay as the build made them. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "internal.h"

__attribute__((constructor)) static void keep_ptx_through_ptxas(int count, char **words) {
  static const char *const needless[] = {"-lineinfo", "--generate-line-info", "-g", "--device-debug", NULL};
  if (count < 1 || strcmp(program_invocation_short_name, "ptxas") || !getenv("VGPU_PTXAS_KEEPS_PTX") ||
      any_starts_with(count, (const char *const *)words, needless))
    return;
  char *extended[count + 2];
  memcpy(extended, words, count * sizeof *words);
  extended[count] = "-lineinfo";
  extended[count + 1] = NULL;
  execv("/proc/self/exe", extended);
  die("cannot start ptxas again with -lineinfo: %s", strerror(errno));
}
