package sandbox

import (
	"errors"

	"golang.org/x/sys/unix"
)

// FirstCallFD is the lowest descriptor that a call can open in a process that is rewound. All from there on are
// closed before the next call. It is a power of two.
const FirstCallFD = 64

// traceless calls leave nothing in the kernel that a later call could find.
const traceless = `
	stat lstat fstat newfstatat fstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat getcwd
	futex restart_syscall exit exit_group rt_sigreturn rt_sigpending pause mincore get_mempolicy
	poll ppoll select pselect6 epoll_wait epoll_pwait epoll_pwait2
	getitimer nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times
	getpid getppid gettid getpgrp getuid geteuid getgid getegid getresuid getresgid getgroups capget
	getrlimit getrusage getrandom getcpu uname sysinfo getsockname getpeername getsockopt
	sched_yield sched_getaffinity sched_getparam sched_getscheduler sched_get_priority_min sched_get_priority_max`

// These make a descriptor, or change only the one that is their first argument. So they are traceless for the call's own.
// dup is not among them, since its result shares the state of an older descriptor.
const (
	makeDescriptor = "pipe pipe2 eventfd eventfd2 epoll_create epoll_create1 socketpair"
	useDescriptor  = "read write readv writev pread64 preadv preadv2 lseek getdents getdents64 fadvise64 epoll_ctl " +
		"sendto recvfrom shutdown setsockopt close close_range"
)

const actionNotify = unix.SECCOMP_RET_USER_NOTIF

// ConfineToRewind is like [Children.Confine], for a child that is to serve several calls. The child must load the
// filter with a listener, which hears of each system call that is allowed and that could leave something behind.
func (c *Children) ConfineToRewind(pid int, dir string) (confinement Confinement, err error) {
	if !hasSeccomp() {
		return confinement, errors.New("the kernel has no seccomp")
	}
	rules := tracelessRules()
	if !c.limitsOnly {
		for _, rule := range childRules(uint32(pid)) {
			if rule.action == actionAllow {
				rule.action = actionNotify
			}
			rules = append(rules, rule)
		}
	}
	filter, err := assemble(rules, actionNotify)
	if err == nil {
		confinement, err = c.Confine(pid, dir)
	}
	confinement.Filter = filter
	return confinement, err
}

func tracelessRules() (list ruleList) {
	const stdin, stdout, stderr, channel = 0, 1, 2, 3
	isNull := func(arg int) []condition { return []condition{is(arg, 0), highIs(arg, 0)} }

	// The tier checks that the output and the channel are empty before the next call.
	list.allowValues("read", 0, channel, stdin)
	list.allowValues("write writev", 0, channel, stdout, stderr)
	list.allowValues("sendmsg", 0, channel)
	list.add(actionAllow, traceless+" "+makeDescriptor)
	list.allowValues("fcntl", 1, unix.F_GETFD, unix.F_GETFL)
	list.allowValues("ioctl", 1, unix.TCGETS, unix.TIOCGWINSZ, unix.TIOCINQ)
	list.add(actionAllow, "rt_sigaction rt_sigprocmask", isNull(1)...)
	list.add(actionAllow, "prlimit64", isNull(2)...)
	const changesFile = unix.O_ACCMODE | unix.O_CREAT | unix.O_TRUNC // O_TMPFILE needs the right to write.
	list.add(actionAllow, "open", masked(1, changesFile, 0))
	list.add(actionAllow, "openat", masked(2, changesFile, 0))

	list.add(actionNotify, useDescriptor+" fcntl ioctl", masked(0, ^uint32(FirstCallFD-1), 0))
	list.add(actionAllow, useDescriptor)
	list.allowValues("fcntl", 1, unix.F_SETFD, unix.F_SETFL)
	list.allowValues("ioctl", 1, ioctlNonBlocking, ioctlCloseOnExec, ioctlKeepOnExec)
	return list
}
