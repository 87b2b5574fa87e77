// The part of rewinding that must run inside a worker: it stops at one place before each call. While it is stopped, the
// tier puts its memory back from outside, or kills it. See plugin/internal/rewind.
#include "server.h"

#include <errno.h>
#include <fenv.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma weak fegetenv
#pragma weak fesetenv
// These are glibc's.
IMPORT int mallopt(int option, int value);
IMPORT extern const ptrdiff_t __rseq_offset;
IMPORT extern const unsigned __rseq_size;

// The tier knows these three.
enum {
  FIRST_CALL_FD = 64,
  MAX_STEPS = 64,
  STOP = 0x73746f70, // As the first argument of getpriority, which does nothing with it.
};

enum { SET_MEMORY_MERGE = 67, TRIM_THRESHOLD = -1, MMAP_THRESHOLD = -3, RSEQ_UNREGISTER = 1, RSEQ_MIN_SIZE = 32 };
#ifdef __aarch64__
#define RSEQ_SIGNATURE 0xd428bc00
#else
#define RSEQ_SIGNATURE 0x53053053
#endif

static struct sock_filter instructions[MAX_FRAME / 2 / sizeof(struct sock_filter)];
static struct sock_fprog filter = {0, instructions};
static jmp_buf checkpoint;
static fenv_t floating_point;
static bool has_checkpoint;
// System calls that undo what a call has done, each as a number and six arguments. The tier writes them.
static volatile long steps[MAX_STEPS][7];

void plan_checkpoint(const struct sock_fprog *planned) {
  filter.len = planned->len;
  memcpy(instructions, planned->filter, planned->len * sizeof *instructions);
}

bool tierhost_awaits_checkpoint(void) { return filter.len > 0; }

// Keeps the kernel and the C library from changing memory in ways that the tier cannot see or undo.
static void steady_memory(void) {
  must(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0, "prctl");
  prctl(SET_MEMORY_MERGE, 0, 0, 0, 0); // A kernel that lacks this merges no pages unasked.
  if (&__rseq_size && __rseq_size > 0) {
    unsigned size = __rseq_size < RSEQ_MIN_SIZE ? RSEQ_MIN_SIZE : __rseq_size;
    must(syscall(SYS_rseq, (char *)__builtin_thread_pointer() + __rseq_offset, size, RSEQ_UNREGISTER, RSEQ_SIGNATURE) == 0, "rseq");
  }
  if (mallopt) { // These are the most to which glibc would raise them by itself.
    mallopt(TRIM_THRESHOLD, 64 << 20);
    mallopt(MMAP_THRESHOLD, 32 << 20);
  }
}

// With the low numbers all taken, the filter can tell a call's own descriptors by their numbers.
static void take_low_descriptors(void) {
  int fd;
  while ((fd = dup(0)) < FIRST_CALL_FD) must(fd >= 0, "dup");
  close(fd);
}

// The twin is a copy of this process that never runs. The tier reads from it what a page held before any call.
static int fork_twin(void) {
  int server = getppid(), pid = syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
  must(pid >= 0, "clone");
  if (pid > 0) return pid;
  sigset_t all;
  sigfillset(&all);
  must(sigprocmask(SIG_SETMASK, &all, NULL) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == server, "the twin");
  must(syscall(SYS_close_range, 0, ~0u, 0) == 0, "close_range");
  for (;;) pause();
}

static void send_descriptor(char *frame, int fd) {
  _Alignas(size_t) char control[CMSG_SPACE(sizeof fd)] = {0};
  struct iovec part = {frame, strlen(frame)};
  struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
  rights->cmsg_len = CMSG_LEN(sizeof fd), rights->cmsg_level = SOL_SOCKET, rights->cmsg_type = SCM_RIGHTS;
  memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  must(sendmsg(CHANNEL, &message, 0) > 0 && close(fd) == 0, "sendmsg");
}

// From here on, the tier hears of every system call that could leave something behind.
static void start_listening(void) {
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); // The sandbox has set it, unless that is off.
  int flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
  int listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter);
  must(listener >= 0, "seccomp's user notification, as in Linux 5.19");
  send_descriptor("listener {}\n", listener);
}

// Returns once the tier answers 0. Any other answer is a number of steps to make first.
// The tier replaces the stack meanwhile, which is safe because its copy was made at this very place.
static __attribute__((noinline)) void stop(void) {
  for (long count; (count = syscall(SYS_getpriority, STOP, steps, __builtin_frame_address(0))) != 0;) {
    must(count > 0 || errno == EINTR, "stopping for the tier");
    for (volatile long *step = steps[0]; count > 0; count--, step += 7) {
      must(syscall(step[0], step[1], step[2], step[3], step[4], step[5], step[6]) != -1, "undoing a call");
    }
  }
}

void tierhost_checkpoint(void (*before)(void), void (*after)(void)) {
  if (before) before();
  has_checkpoint = true;
  if (fegetenv) fegetenv(&floating_point);
  steady_memory();
  take_low_descriptors();
  dprintf(CHANNEL, "twin %010d\n", fork_twin()); // The tier reads just this many bytes.
  start_listening();
  send_ready();
  _setjmp(checkpoint);
  stop();
  must(syscall(SYS_close_range, FIRST_CALL_FD, ~0u, 0) == 0, "close_range");
  if (fesetenv) fesetenv(&floating_point);
  after();
  await_call();
}

void tierhost_rewind(void) {
  if (has_checkpoint) _longjmp(checkpoint, 1);
}
