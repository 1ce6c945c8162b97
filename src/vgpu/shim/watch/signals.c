/* Our handlers for SIGSEGV and SIGTRAP stay in place, and pass on to the program's whatever is not meant for them. */
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "watch.h"

typedef int action_function(int, const struct sigaction *, struct sigaction *);
typedef int mask_function(int, const sigset_t *, sigset_t *);
typedef sighandler_t signal_function(int, sighandler_t);

HIDES(action_function, sigaction)
HIDES(mask_function, pthread_sigmask)
HIDES(mask_function, sigprocmask)
HIDES(signal_function, signal)
HIDES(signal_function, __sysv_signal)

static struct sigaction own_fault_action, own_trap_action; /* the program's */
static pid_t installed_in; /* a child of vfork shares these variables, but has handlers of its own */

static struct sigaction *own_action(int number) {
  struct sigaction *own = number == SIGSEGV ? &own_fault_action : number == SIGTRAP ? &own_trap_action : NULL;
  return own && __atomic_load_n(&installed_in, __ATOMIC_ACQUIRE) == getpid() ? own : NULL;
}

/* A fault kills a thread that blocks it. */
static const sigset_t *without_ours(sigset_t *set) {
  sigdelset(set, SIGSEGV);
  sigdelset(set, SIGTRAP);
  return set;
}

static void pass_on(int number, siginfo_t *info, ucontext_t *context) {
  struct sigaction *own = number == SIGSEGV ? &own_fault_action : &own_trap_action, action = *own;
  int was_sent = info->si_code <= 0;
  if (action.sa_handler == SIG_IGN && was_sent) return;
  if (action.sa_handler == SIG_IGN || action.sa_handler == SIG_DFL) {
    next_sigaction()(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (was_sent || number == SIGTRAP) raise(number); /* a fault repeats by itself */
    return;
  }
  if (action.sa_flags & SA_RESETHAND) *own = (struct sigaction){.sa_handler = SIG_DFL};
  for (int other = 1; other < NSIG; other++)
    if (sigismember(&context->uc_sigmask, other) == 1) sigaddset(&action.sa_mask, other);
  pthread_sigmask(SIG_SETMASK, &action.sa_mask, NULL);
  if (action.sa_flags & SA_SIGINFO) action.sa_sigaction(number, info, context);
  else action.sa_handler(number);
}

static void handle(int number, siginfo_t *info, void *context) {
  int saved_errno = errno;
  int is_ours = number == SIGTRAP ? info->si_code > 0 && take_step(context)
                                  : info->si_code == SEGV_ACCERR && take_fault((uintptr_t)info->si_addr, context);
  errno = saved_errno;
  if (!is_ours) pass_on(number, info, context);
}

/* It runs on the stack that the program's would, so that a handler for stack overflows still works. */
static void install(int number, const struct sigaction *own) {
  struct sigaction ours = {.sa_sigaction = handle, .sa_flags = SA_SIGINFO | (own->sa_flags & (SA_ONSTACK | SA_RESTART))};
  sigfillset(&ours.sa_mask);
  next_sigaction()(number, &ours, NULL);
}

static void take_ownership(void) { __atomic_store_n(&installed_in, getpid(), __ATOMIC_RELEASE); }

void install_handlers(void) {
  next_sigaction()(SIGSEGV, NULL, &own_fault_action);
  next_sigaction()(SIGTRAP, NULL, &own_trap_action);
  take_ownership();
  pthread_atfork(NULL, NULL, take_ownership);
  install(SIGSEGV, &own_fault_action);
  install(SIGTRAP, &own_trap_action);
}

VGPU_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
  struct sigaction *own = own_action(number), given;
  if (action) given = *action, without_ours(&given.sa_mask);
  if (!own) return next_sigaction()(number, action ? &given : NULL, old);
  if (old) *old = *own;
  if (action) *own = given, install(number, own);
  return 0;
}

static sighandler_t set_handler(signal_function *next, int number, sighandler_t handler, int flags) {
  if (!own_action(number)) return next(number, handler);
  struct sigaction old;
  sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, &old);
  return old.sa_handler;
}

VGPU_EXPORT sighandler_t signal(int number, sighandler_t handler) {
  return set_handler(next_signal(), number, handler, SA_RESTART);
}

/* What `signal` is in strict C. */
VGPU_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) {
  return set_handler(next___sysv_signal(), number, handler, SA_RESETHAND);
}

static int set_mask(mask_function *next, int how, const sigset_t *set, sigset_t *old) {
  if (!set || how == SIG_UNBLOCK) return next(how, set, old);
  sigset_t given = *set;
  return next(how, without_ours(&given), old);
}

VGPU_EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
  return set_mask(next_pthread_sigmask(), how, set, old);
}

VGPU_EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *old) {
  return set_mask(next_sigprocmask(), how, set, old);
}

/* A program starts with its parent's mask. */
__attribute__((constructor)) static void unblock_ours(void) {
  sigset_t mask;
  if (!sigprocmask(SIG_BLOCK, NULL, &mask)) sigprocmask(SIG_SETMASK, &mask, NULL);
}
