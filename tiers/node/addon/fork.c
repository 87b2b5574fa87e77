// What a Node fork server needs and JavaScript lacks: descriptors over a socket, fork, and confinement.
// The tier compiles this for the Node that it finds. harness/fork.js is its only user.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <node_api.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

// uv.h is not among the headers of a Node that is built on a shared libuv.
int uv_loop_fork(struct uv_loop_s *loop);
int uv_loop_alive(const struct uv_loop_s *loop);

enum { CHANNEL = 3, MAX_FD = 128, MAX_FRAME = 1 << 20, LANDLOCK_RESTRICT_SELF = 446 };

// A process that is only partly confined must not go on.
static void must(int ok, const char *what) {
  if (ok) return;
  perror(what);
  _exit(1);
}

static char frame[MAX_FRAME];

// Reads a frame, and up to two descriptors that come with it.
static void receive(int fds[2]) {
  fds[0] = fds[1] = -1;
  for (size_t size = 0; size == 0 || frame[size - 1] != '\n';) {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))];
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

// V8 asks that its heap be left out of any child.
static void share_memory(void) {
  FILE *maps = fopen("/proc/self/maps", "re");
  must(maps != NULL, "/proc/self/maps");
  for (unsigned long start, end; fscanf(maps, "%lx-%lx%*[^\n]", &start, &end) == 2;) {
    madvise((void *)start, end - start, MADV_DOFORK);
  }
  fclose(maps);
}

// The server's pipes, epoll instances and eventfds would let its children communicate. Node still writes to some,
// so they are replaced, not closed.
static void replace_inherited(const struct stat *inherited, int last) {
  int stand_in = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
  must(stand_in >= 0, "eventfd");
  for (int fd = CHANNEL + 1; fd <= last; fd++) {
    struct stat now;
    if (fd != stand_in && fstat(fd, &now) == 0 &&
        now.st_ino == inherited[fd].st_ino && now.st_dev == inherited[fd].st_dev) {
      must(dup3(stand_in, fd, O_CLOEXEC) == fd, "dup3");
    }
  }
  close(stand_in);
}

// serve() answers the tier's requests, and returns only in a child: [its pid, its confine frame, its ruleset or -1].
// No JavaScript runs in between, so every child starts from the same heap.
static napi_value serve(napi_env env, napi_callback_info info) {
  (void)info;
  static struct stat inherited[MAX_FD];
  int fds[2], last = CHANNEL, server = getpid();
  struct uv_loop_s *loop;
  must(napi_get_uv_event_loop(env, &loop) == napi_ok, "napi_get_uv_event_loop");
  share_memory();
  for (int fd = CHANNEL + 1; fd < MAX_FD; fd++) {
    if (fstat(fd, &inherited[fd]) == 0) last = fd;
  }
  dprintf(CHANNEL, "ready {}\n");
  for (;;) {
    int answer, pid;
    receive(fds);
    if (sscanf(frame, "reap %d", &pid) == 1) {
      while (waitpid(pid, &answer, 0) < 0) must(errno == EINTR, "waitpid");
    } else {
      answer = fork();
      if (answer < 0) answer = -errno;
      if (answer == 0) must(dup2(fds[0], CHANNEL) >= 0 && dup2(fds[1], 1) >= 0 && dup2(fds[1], 2) >= 0, "dup2");
      close(fds[0]);
      close(fds[1]);
      if (answer == 0) break;
    }
    dprintf(CHANNEL, "result %d\n", answer);
  }
  must(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == server, "prctl");
  replace_inherited(inherited, last);
  must(uv_loop_fork(loop) == 0, "uv_loop_fork");
  receive(fds);

  napi_value all, parts[3];
  napi_create_int32(env, getpid(), &parts[0]);
  napi_create_string_utf8(env, frame, NAPI_AUTO_LENGTH, &parts[1]);
  napi_create_int32(env, fds[0], &parts[2]);
  napi_create_array(env, &all);
  for (int i = 0; i < 3; i++) napi_set_element(env, all, i, parts[i]);
  return all;
}

// confine(ruleset, limits, filter) takes a descriptor or -1, a Float64Array of resources and values in turn, and a Buffer.
static napi_value confine(napi_env env, napi_callback_info info) {
  napi_value args[3];
  size_t count = 3, limit_count, filter_bytes;
  int ruleset;
  double *limits;
  struct sock_fprog filter;
  must(napi_get_cb_info(env, info, &count, args, NULL, NULL) == napi_ok &&
           napi_get_value_int32(env, args[0], &ruleset) == napi_ok &&
           napi_get_typedarray_info(env, args[1], NULL, &limit_count, (void **)&limits, NULL, NULL) == napi_ok &&
           napi_get_buffer_info(env, args[2], (void **)&filter.filter, &filter_bytes) == napi_ok,
       "the arguments of confine");
  must(ruleset < 0 || (syscall(LANDLOCK_RESTRICT_SELF, ruleset, 0) == 0 && close(ruleset) == 0), "Landlock");
  for (size_t i = 0; i + 1 < limit_count; i += 2) {
    must(setrlimit((int)limits[i], &(struct rlimit){limits[i + 1], limits[i + 1]}) == 0, "setrlimit");
  }
  filter.len = filter_bytes / sizeof(struct sock_filter);
  must(filter.len == 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0, "seccomp");
  return NULL;
}

// exit(status) ends the process without waiting for the threads that only the server has.
static napi_value exit_now(napi_env env, napi_callback_info info) {
  napi_value arg;
  size_t count = 1;
  int status = 1;
  if (napi_get_cb_info(env, info, &count, &arg, NULL, NULL) == napi_ok) napi_get_value_int32(env, arg, &status);
  _exit(status);
}

// busy() tells whether the event loop has a handle or a request to wait for.
static napi_value busy(napi_env env, napi_callback_info info) {
  (void)info;
  struct uv_loop_s *loop;
  napi_value answer;
  must(napi_get_uv_event_loop(env, &loop) == napi_ok && napi_get_boolean(env, uv_loop_alive(loop), &answer) == napi_ok,
       "uv_loop_alive");
  return answer;
}

// seed() gives 32 fresh bytes, from the kernel.
static napi_value seed(napi_env env, napi_callback_info info) {
  (void)info;
  napi_value buffer;
  void *bytes;
  must(napi_create_arraybuffer(env, 32, &bytes, &buffer) == napi_ok && getentropy(bytes, 32) == 0, "getentropy");
  return buffer;
}

NAPI_MODULE_INIT() {
  const napi_property_descriptor functions[] = {
      {.utf8name = "serve", .method = serve},
      {.utf8name = "confine", .method = confine},
      {.utf8name = "exit", .method = exit_now},
      {.utf8name = "busy", .method = busy},
      {.utf8name = "seed", .method = seed},
  };
  napi_define_properties(env, exports, sizeof functions / sizeof *functions, functions);
  return exports;
}
