// The loop of a fork server. No code of the runtime runs between two forks, so every child starts from the same memory.
#include "server.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
  // Under load a call comes sooner than this, and warming up for it would only double the work.
  IDLE_MS = 10,
  POLL_MICROSECONDS = 1000,
};

// It ends with the first slow answer, so a call wastes no more than one whole poll.
static bool is_polling;

static bool is_readable(int milliseconds) {
  return poll(&(struct pollfd){.fd = CHANNEL, .events = POLLIN}, 1, milliseconds) != 0;
}

void must(bool ok, const char *what) {
  if (ok) return;
  perror(what);
  _exit(1);
}

// Reads a frame, and up to two descriptors that come with it. Ends the process if the tier has hung up.
static void receive(char frame[MAX_FRAME], int fds[2]) {
  fds[0] = fds[1] = -1;
  for (size_t size = 0; size == 0 || frame[size - 1] != '\n';) {
    _Alignas(size_t) char control[CMSG_SPACE(2 * sizeof(int))];
    struct iovec part = {frame + size, MAX_FRAME - 1 - size};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    ssize_t got = recvmsg(CHANNEL, &message, 0);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) _exit(1);
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    if (rights) memcpy(fds, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
    frame[size += got] = 0;
  }
}

// Decodes the hexadecimal word at *text, moves past it, and returns its size.
static size_t decode_word(const char **text, unsigned char *bytes) {
  size_t digits = 0;
  for (char digit; (digit = *(*text)++) > ' '; digits++) {
    int value = digit >= 'a' ? digit - 'a' + 10 : digit - '0';
    bytes[digits / 2] = digits % 2 ? bytes[digits / 2] | value : value << 4;
  }
  return digits / 2;
}

// Follows the frame `confine FOLDER FILTER`, or `rewind FOLDER FILTER`, which brings a Landlock ruleset. The limits are the server's own.
static void confine(char frame[MAX_FRAME]) {
  int fds[2];
  receive(frame, fds);
  bool rewinds = strncmp(frame, "rewind ", strlen("rewind ")) == 0;
  const char *text = strchr(frame, ' ') + 1;
  unsigned char *decoded = (unsigned char *)frame; // Each word is shorter than its text.

  decoded[decode_word(&text, decoded)] = 0;
  must(chdir(frame) == 0, "chdir");
  must(fds[0] < 0 || (syscall(SYS_landlock_restrict_self, fds[0], 0) == 0 && close(fds[0]) == 0), "Landlock");
  struct sock_fprog filter = {decode_word(&text, decoded) / sizeof(struct sock_filter), (struct sock_filter *)frame};
  if (rewinds) plan_checkpoint(&filter);
  else must(filter.len == 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0, "seccomp");
}

static int reap(int pid) {
  int status;
  while (waitpid(pid, &status, 0) < 0) must(errno == EINTR, "waitpid");
  return status;
}

// Returns the child's pid, or errno negated, or 0 in the child.
static int fork_child(int channel, int output) {
  int pid = fork();
  if (pid < 0) pid = -errno;
  if (pid == 0) must(dup2(channel, CHANNEL) >= 0 && dup2(output, 1) >= 0 && dup2(output, 2) >= 0, "dup2");
  close(channel);
  close(output);
  return pid;
}

void send_ready(void) {
  static const char ready[] = "ready {}\n";
  must(write(CHANNEL, ready, strlen(ready)) > 0, "write");
}

bool await_call(void) { return is_polling = !is_readable(IDLE_MS); }

bool tierhost_serve(const char *report, void (*before)(void), void (*after)(void), void (*after_if_rewound)(void)) {
  _Alignas(struct sock_filter) char frame[MAX_FRAME];
  int fds[2], server = getpid();
  before();
  dprintf(CHANNEL, "ready %s\n", report);
  for (;;) {
    receive(frame, fds);
    bool is_reap = fds[0] < 0;
    int answer = is_reap ? reap(atoi(frame + strlen("reap "))) : fork_child(fds[0], fds[1]);
    if (!is_reap && answer == 0) break;
    int size = snprintf(frame, MAX_FRAME, "result %d\n", answer);
    must(write(CHANNEL, frame, size) == size, "write");
  }
  must(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == server, "prctl");
  confine(frame);
  if (tierhost_awaits_checkpoint()) {
    after_if_rewound();
    return true;
  }
  after();
  send_ready();
  return await_call();
}

static long microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

void tierhost_expect_answer(void) {
  for (long end = microseconds() + POLL_MICROSECONDS; is_polling && !is_readable(0); sched_yield()) {
    is_polling = microseconds() < end;
  }
}
