/* The system does not fault on a protected page, but fails the call. So these functions open their memory first. */
#include <sys/socket.h>
#include <sys/uio.h>

#include "watch.h"

/* Every parameter is a word, so one signature passes on any of them. */
#define PARAMETERS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g
typedef long function(PARAMETERS);

#define WRAP(name, holding, afterwards)                          \
  HIDES(function, name)                                          \
  VGPU_EXPORT long watched_##name(PARAMETERS) __asm__(#name);    \
  long watched_##name(PARAMETERS) {                              \
    int hold = holding;                                          \
    long result = next_##name()(a, b, c, d, e, f, g);            \
    afterwards;                                                  \
    let_go(hold);                                                \
    return result;                                               \
  }

/* These move up to `count` items of `size` bytes, and return how many. */
#define MOVES(name, buffer, size, count, writes) \
  WRAP(name, hold_open(buffer, buffer + size * count), note_transfer(buffer, result > 0 ? size * result : 0, writes))

MOVES(read, b, 1, c, 1)
MOVES(pread, b, 1, c, 1)
MOVES(pread64, b, 1, c, 1)
MOVES(recv, b, 1, c, 1)
MOVES(recvfrom, b, 1, c, 1)
MOVES(getrandom, a, 1, b, 1)
MOVES(fread, a, b, c, 1)
MOVES(fread_unlocked, a, b, c, 1)
MOVES(__read_chk, b, 1, c, 1)
MOVES(__pread_chk, b, 1, c, 1)
MOVES(__pread64_chk, b, 1, c, 1)
MOVES(__recv_chk, b, 1, c, 1)
MOVES(__recvfrom_chk, b, 1, c, 1)
MOVES(__fread_chk, a, c, d, 1)
MOVES(__fread_unlocked_chk, a, c, d, 1)
MOVES(write, b, 1, c, 0)
MOVES(pwrite, b, 1, c, 0)
MOVES(pwrite64, b, 1, c, 0)
MOVES(send, b, 1, c, 0)
MOVES(sendto, b, 1, c, 0)
MOVES(fwrite, a, b, c, 0)
MOVES(fwrite_unlocked, a, b, c, 0)

static int hold_parts(const struct iovec *parts, int count) {
  uintptr_t start = UINTPTR_MAX, end = 0;
  for (int i = 0; parts && i < count && count <= UIO_MAXIOV; i++) {
    uintptr_t base = (uintptr_t)parts[i].iov_base;
    if (parts[i].iov_len && base < start) start = base;
    if (parts[i].iov_len && base + parts[i].iov_len > end) end = base + parts[i].iov_len;
  }
  return hold_open(start, end);
}

static void note_parts(const struct iovec *part, int count, long moved, int writes) {
  for (; moved > 0 && count--; moved -= part++->iov_len)
    note_transfer((uintptr_t)part->iov_base, (size_t)moved < part->iov_len ? (size_t)moved : part->iov_len, writes);
}

#define GATHERS(name, parts, count, writes) \
  WRAP(name, hold_parts((struct iovec *)(parts), count), note_parts((struct iovec *)(parts), count, result, writes))
#define MESSAGE(field) (b ? ((struct msghdr *)b)->field : 0)

GATHERS(readv, b, c, 1)
GATHERS(preadv, b, c, 1)
GATHERS(preadv64, b, c, 1)
GATHERS(preadv2, b, c, 1)
GATHERS(preadv64v2, b, c, 1)
GATHERS(recvmsg, MESSAGE(msg_iov), MESSAGE(msg_iovlen), 1)
GATHERS(process_vm_readv, b, c, 1)
GATHERS(writev, b, c, 0)
GATHERS(pwritev, b, c, 0)
GATHERS(pwritev64, b, c, 0)
GATHERS(pwritev2, b, c, 0)
GATHERS(pwritev64v2, b, c, 0)
GATHERS(sendmsg, MESSAGE(msg_iov), MESSAGE(msg_iovlen), 0)
GATHERS(process_vm_writev, b, c, 0)

/* What these do with the memory is not noted. */
#define POINTS(name, count) WRAP(name, hold_open_if_pointed_at((uintptr_t[]){a, b, c, d, e, f, g}, count), )

POINTS(syscall, 7)
POINTS(ioctl, 3)
POINTS(open, 1)
POINTS(open64, 1)
POINTS(openat, 2)
POINTS(openat64, 2)
POINTS(opendir, 1)
POINTS(access, 1)
POINTS(mkdir, 1)
POINTS(rename, 2)
POINTS(remove, 1)
POINTS(unlink, 1)
POINTS(fopen, 1)
POINTS(fopen64, 1)
POINTS(stat, 2)
POINTS(stat64, 2)
POINTS(lstat, 2)
POINTS(lstat64, 2)
POINTS(fstat, 2)
POINTS(fstat64, 2)
POINTS(pipe, 1)
POINTS(poll, 1)
POINTS(nanosleep, 2)
POINTS(getcwd, 1)
POINTS(getentropy, 1)
POINTS(readlink, 2)
POINTS(mlock, 1)
POINTS(puts, 1)
POINTS(fputs, 1)
