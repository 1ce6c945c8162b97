/* Has each Python that the program starts run frameworks/startup/, whatever PYTHONPATH it was given. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((constructor)) static void lead_python_path(void) {
  const char *folder = getenv("VGPU_PYTHON_STARTUP"), *own = getenv("PYTHONPATH");
  if (!folder || !dlsym(RTLD_DEFAULT, "Py_NewRef")) { /* which Python has had since 3.10 */
    dlerror();
    return;
  }
  if (!own) own = "";
  if (!strncmp(own, folder, strlen(folder))) return; /* a parent with -I or -S has left it there */
  char path[strlen(folder) + strlen(own) + 2];
  snprintf(path, sizeof path, *own ? "%s:%s" : "%s", folder, own);
  setenv("PYTHONPATH", path, 1);
}
