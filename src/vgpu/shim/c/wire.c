/* Messages on a socket, and the orders that the device process gives. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "internal.h"

enum { MAX_DESCRIPTORS = 3 };

union descriptor_space {
  struct cmsghdr header;
  char bytes[CMSG_SPACE(MAX_DESCRIPTORS * sizeof(int))];
};

/* The program may have closed a standard stream, and still write to it. */
int above_standard_streams(int descriptor) {
  if (descriptor < 0 || descriptor > STDERR_FILENO) return descriptor;
  int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(descriptor);
  return moved;
}

void open_socket_pair(int type, int ends[2]) {
  if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends))
    die("cannot open a socket to the device process: %s", strerror(errno));
  for (int i = 0; i < 2; i++) ends[i] = above_standard_streams(ends[i]);
}

void send_message(int socket, const void *data, size_t size, const int *descriptors, int count) {
  union descriptor_space space = {0};
  struct iovec part = {(void *)data, size};
  struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
  if (count) {
    message.msg_control = &space;
    message.msg_controllen = CMSG_SPACE(count * sizeof(int));
    space.header.cmsg_level = SOL_SOCKET;
    space.header.cmsg_type = SCM_RIGHTS;
    space.header.cmsg_len = CMSG_LEN(count * sizeof(int));
    memcpy(CMSG_DATA(&space.header), descriptors, count * sizeof(int));
  }
  while (part.iov_len) {
    ssize_t sent = sendmsg(socket, &message, MSG_NOSIGNAL);
    if (sent < 0 && errno == EINTR) continue;
    if (sent < 0) lose_device();
    part.iov_base = (char *)part.iov_base + sent;
    part.iov_len -= sent;
  }
}

/* Returns the size of the payload. */
static size_t receive_order(int socket, struct order *order, int *descriptor) {
  union descriptor_space space;
  struct iovec part = {order, sizeof *order};
  struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1, .msg_control = &space, .msg_controllen = sizeof space};
  ssize_t size;
  do size = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
  while (size < 0 && errno == EINTR);
  if (size < (ssize_t)offsetof(struct order, payload)) lose_device();
  *descriptor = -1;
  if (CMSG_FIRSTHDR(&message)) memcpy(descriptor, CMSG_DATA(&space.header), sizeof(int));
  return size - offsetof(struct order, payload);
}

/* The payload is a library's file name, which may be empty, and a symbol. */
static void *find_symbol(const char *payload) {
  const char *symbol = payload + strlen(payload) + 1;
  if (!*payload) return dlsym(RTLD_DEFAULT, symbol);
  char path[2 * MAX_PAYLOAD];
  snprintf(path, sizeof path, "%s/%s", shim_folder(), payload);
  void *library = dlopen(path, RTLD_NOW);
  return library ? dlsym(library, symbol) : NULL;
}

/* Returns the size of the last order's payload. */
size_t obey_until_done(int socket, struct order *order) {
  typedef uint64_t function(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
  for (;;) {
    int descriptor, given = 0;
    size_t size = receive_order(socket, order, &descriptor);
    const uint64_t *w = order->words;
    uint64_t result = 0;
    switch (order->kind) {
      case DONE:
        return size;
      case PRINT:
        result = fwrite(order->payload, 1, size, w[0] == STDERR_FILENO ? stderr : stdout);
        if (w[1]) fflush(stdout);
        break;
      case CALL:
        result = ((function *)w[0])(w[1], w[2], w[3], w[4], w[5], w[6]);
        break;
      case FIND_SYMBOL:
        result = (uintptr_t)find_symbol(order->payload);
        break;
      case TAKE_DESCRIPTOR:
        result = descriptor;
        break;
      case GIVE_DESCRIPTOR:
        descriptor = w[0];
        given = fcntl(descriptor, F_GETFD) >= 0;
        break;
    }
    send_message(socket, &result, sizeof result, &descriptor, given);
  }
}

/* Never freed. It stays linked, so that a leak checker in the program does not count it. */
VGPU_EXPORT void *vgpu_lasting_memory(size_t size) {
  static void *newest;
  void **block = malloc(2 * sizeof *block + size);
  if (!block) die("out of memory");
  block[0] = __atomic_exchange_n(&newest, block, __ATOMIC_RELAXED);
  return block + 2;
}
