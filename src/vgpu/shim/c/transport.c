/* The connection to the device process.

   Each thread makes its calls on a channel of its own. Calls that do not wait ("posts") share one socket, and every
   call says how much has been posted, so that it never overtakes a post, even another thread's. Logged posts
   cost less still: they are only sent along with the next call or launch. */
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "internal.h"

struct hello {
  uint64_t pid, shared_state, environment, forked_after_use;
};

struct request {
  uint64_t entry, posted, python_stack;
  uint32_t depth, slot; /* then `depth` return addresses and the arguments */
};

struct channel {
  int socket;
  uint32_t number;
  struct channel *next;
};

struct shared_state shared_state;

/* While this stays the same, the program has given the device nothing new. frameworks/device.py reads it. */
VGPU_EXPORT _Atomic uint64_t vgpu_calls_made;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int control = -1, posts = -1, callbacks = -1;
static uint64_t posted;
static char *deferred; /* every deferred call so far, as posts */
static uint64_t deferred_size, deferred_capacity;
static char logged[1 << 17]; /* posts that have not been sent yet; it has room for the largest launch */
static size_t logged_size;
static struct channel *channels;
static uint32_t channels_opened;
static pthread_key_t channel_key;

static __thread struct channel *own_channel;
static __thread int runs_callbacks, last_error, current_device = -1;

int *vgpu_last_error(void) { return &last_error; }
int vgpu_current_device(void) { return current_device; }
int vgpu_active_primary(uint32_t ordinal) { return ordinal < MOST_GPUS ? (int)shared_state.primaries[ordinal] - 1 : -1; }
uint64_t deferred_bytes(void) { return __atomic_load_n(&deferred_size, __ATOMIC_RELAXED); }

static void send_posts(const void *data, size_t size) {
  send_message(posts, data, size, NULL, 0);
  __atomic_add_fetch(&posted, size, __ATOMIC_RELEASE);
}

/* The caller holds the lock. Other threads may take an empty log to mean that `posted` covers it. */
static void send_logged(void) {
  int saved_errno = errno, cancel_state;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  send_posts(logged, drop_passing_tensors(logged, logged_size));
  __atomic_store_n(&logged_size, 0, __ATOMIC_RELEASE);
  pthread_setcancelstate(cancel_state, NULL);
  errno = saved_errno;
}

static void flush_log(void) {
  if (!__atomic_load_n(&logged_size, __ATOMIC_ACQUIRE)) return;
  pthread_mutex_lock(&lock);
  send_logged();
  pthread_mutex_unlock(&lock);
}

/* Runs host callbacks. It also notices the device's end while the program only spins on memory. */
static void *serve_callbacks(void *unused) {
  struct order order;
  runs_callbacks = 1;
  obey_until_done(callbacks, &order);
  return unused;
}

static void close_channel(void *value) {
  struct channel *channel = value;
  pthread_mutex_lock(&lock);
  for (struct channel **link = &channels; *link; link = &(*link)->next)
    if (*link == channel) {
      *link = channel->next;
      break;
    }
  close(channel->socket);
  pthread_mutex_unlock(&lock);
  free(channel);
  own_channel = NULL;
}

static void before_fork(void) { pthread_mutex_lock(&lock); }
static void after_fork_in_parent(void) { pthread_mutex_unlock(&lock); }

/* The child starts a device process of its own if it makes a call. */
static void after_fork_in_child(void) {
  for (; channels; channels = channels->next) close(channels->socket);
  if (control >= 0) {
    close(control);
    close(posts);
    close(callbacks);
    forget_python_stacks();
  }
  control = posts = callbacks = current_device = -1;
  posted = logged_size = 0;
  vgpu_calls_made++;
  shared_state.epoch = 0;
  for (int i = 0; i < MOST_GPUS; i++) shared_state.primaries[i] = 0;
  own_channel = NULL;
  pthread_setspecific(channel_key, NULL);
  pthread_mutex_unlock(&lock);
}

static void prepare_process(void) {
  pthread_key_create(&channel_key, close_channel);
  pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
  void *frame;
  backtrace(&frame, 1); /* loads the unwinder now, outside our lock */
}

static void connect_to_device(void) {
  int post_ends[2], callback_ends[2];
  open_socket_pair(SOCK_STREAM, post_ends);
  open_socket_pair(SOCK_SEQPACKET, callback_ends);
  posts = post_ends[0], callbacks = callback_ends[0];

  /* /proc/self/mem serves where a sandbox refuses process_vm_readv. */
  int handed[] = {post_ends[1], callback_ends[1], open("/proc/self/mem", O_RDWR | O_CLOEXEC)};
  int count = handed[2] < 0 ? 2 : 3;
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  control = start_device_process();
  struct hello hello = {getpid(), (uintptr_t)&shared_state, (uintptr_t)&environ, shared_state.initialised};
  send_message(control, &hello, sizeof hello, handed, count);
  while (count--) close(handed[count]);
  pthread_t thread;
  int error = pthread_create(&thread, NULL, serve_callbacks, NULL);
  if (error) die("cannot start a thread: %s", strerror(error));
  pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  send_posts(deferred, deferred_size);
}

static struct channel *channel(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (own_channel) return own_channel;
  pthread_once(&once, prepare_process);
  struct channel *opened = malloc(sizeof *opened);
  if (!opened) die("out of memory");
  int ends[2];
  pthread_mutex_lock(&lock);
  if (control < 0) connect_to_device();
  open_socket_pair(SOCK_SEQPACKET, ends);
  *opened = (struct channel){ends[0], runs_callbacks ? UINT32_MAX : channels_opened++, channels};
  channels = opened;
  send_message(control, &opened->number, sizeof opened->number, &ends[1], 1);
  close(ends[1]);
  pthread_mutex_unlock(&lock);
  pthread_setspecific(channel_key, opened);
  return own_channel = opened;
}

uint32_t channel_number(void) { return channel()->number; }

/* Returns the size of the answer's payload. */
size_t exchange(const char *entry, const void *arguments, size_t size, void *caller, uint32_t slot, struct order *done) {
  int saved_errno = errno, cancel_state;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  int socket = channel()->socket;
  uint64_t python_stack = vgpu_python_stack();
  flush_log();
  struct request request = {(uintptr_t)entry, __atomic_load_n(&posted, __ATOMIC_ACQUIRE), python_stack, 1, slot};
  void *frames[MAX_FRAMES] = {caller};
  if (!caller || shared_state.trace_all) request.depth = backtrace(frames, MAX_FRAMES);

  char message[sizeof request + sizeof frames + size];
  char *end = mempcpy(message, &request, sizeof request);
  end = mempcpy(end, frames, request.depth * sizeof *frames);
  end = mempcpy(end, arguments, size);
  send_message(socket, message, end - message, NULL, 0);
  size_t payload_size = obey_until_done(socket, done);
  current_device = done->device;
  vgpu_calls_made++;
  pthread_setcancelstate(cancel_state, NULL);
  errno = saved_errno;
  return payload_size;
}

uint64_t vgpu_call(const char *entry, const void *arguments, size_t size, void *caller) {
  struct order done;
  exchange(entry, arguments, size, caller, 0, &done);
  return done.words[0];
}

int vgpu_missing(const char *library, const char *name) {
  const char *arguments[] = {library, name};
  return vgpu_call(INTERNAL(missing), arguments, sizeof arguments, __builtin_return_address(0));
}

void vgpu_error_read(void) { vgpu_call(INTERNAL(last_error_read), "", 0, __builtin_return_address(0)); }

void vgpu_defer(const char *entry, const void *arguments, size_t size) {
  struct post post = {size, DEFERRED_CALL, (uintptr_t)entry, 0};
  size_t total = sizeof post + size;
  pthread_mutex_lock(&lock);
  if (deferred_size + total > deferred_capacity) {
    deferred_capacity = 2 * (deferred_size + total);
    if (!(deferred = realloc(deferred, deferred_capacity))) die("out of memory");
  }
  char *start = deferred + deferred_size;
  memcpy(mempcpy(start, &post, sizeof post), arguments, size);
  __atomic_add_fetch(&deferred_size, total, __ATOMIC_RELAXED);
  if (posts >= 0) send_posts(start, total);
  pthread_mutex_unlock(&lock);
}

void log_post(enum post_kind kind, uint64_t key, uint64_t python_stack, const void *data, size_t size) {
  struct post post = {size, kind, key, python_stack};
  channel();
  pthread_mutex_lock(&lock);
  if (logged_size + sizeof post + size > sizeof logged) send_logged();
  memcpy(mempcpy(logged + logged_size, &post, sizeof post), data, size);
  __atomic_add_fetch(&logged_size, sizeof post + size, __ATOMIC_RELAXED);
  pthread_mutex_unlock(&lock);
}

void vgpu_log(const char *entry, const void *arguments, size_t size) {
  /* With no device process there is nothing to speak of, as when a forked child drops its parent's tensors. */
  if (__atomic_load_n(&posts, __ATOMIC_RELAXED) < 0) return;
  log_post(LOGGED_CALL, (uintptr_t)entry, vgpu_python_stack(), arguments, size);
}

void post_permit(uint64_t permit, const void *parameters, size_t size) {
  log_post(PERMIT, permit, vgpu_python_stack(), parameters, size);
  flush_log();
  vgpu_calls_made++;
}

static void exit_instead(int own_status, void *status) {
  if (own_status != (intptr_t)status) exit((intptr_t)status);
}

/* Reports that need the program's memory, such as the source lines of leaks, are made now. If they change the exit
   status, that waits until the other libraries' destructors have run. */
__attribute__((destructor)) static void announce_exit(void) {
  uint64_t status = control >= 0 ? vgpu_call(INTERNAL(program_exits), "", 0, NULL) : 0;
  if (status) on_exit(exit_instead, (void *)status);
}
