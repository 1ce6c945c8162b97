/* Asking a resident parent for a device process. resident/spare.py is the other side. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "internal.h"

enum { LARGEST_REQUEST = 1 << 17, PATIENCE_SECONDS = 1 };

static int limit_waits(int socket, int seconds) {
  struct timeval limit = {.tv_sec = seconds};
  return !setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) &&
         !setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
}

static int connect_to_own_user(int socket, const char *path) {
  struct sockaddr_un address = {.sun_family = AF_UNIX};
  if (strlen(path) >= sizeof address.sun_path) return 0;
  strcpy(address.sun_path, path);
  struct ucred peer;
  socklen_t size = sizeof peer;
  return !connect(socket, (struct sockaddr *)&address, sizeof address) &&
         !getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.uid == geteuid();
}

static int send_request(int socket, char **environment) {
  static char request[LARGEST_REQUEST];
  int32_t thread = syscall(SYS_gettid);
  char *end = mempcpy(request, &thread, sizeof thread);
  for (; *environment; environment++) {
    size_t size = strlen(*environment) + 1;
    if (size > (size_t)(request + sizeof request - end)) return 0;
    end = mempcpy(end, *environment, size);
  }
  return send(socket, request, end - request, MSG_NOSIGNAL) == end - request;
}

/* Gives the control socket, or -1 if there is no parent, or it refuses or does not answer. */
int ask_resident_parent(char **environment, pid_t *device) {
  const char *path = getenv("VGPU_RESIDENT_SOCKET");
  int standard_error = STDERR_FILENO;
  if (!path || !*path || fcntl(standard_error, F_GETFD)) return -1; /* closed, or not to be passed on */
  int control = above_standard_streams(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  if (control < 0) return -1;
  if (limit_waits(control, PATIENCE_SECONDS) && connect_to_own_user(control, path) &&
      send_request(control, environment) && recv(control, device, sizeof *device, 0) == sizeof *device &&
      limit_waits(control, 0)) {
    send_message(control, ".", 1, &standard_error, 1);
    return control;
  }
  close(control);
  return -1;
}
