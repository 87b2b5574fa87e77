package main

import (
	"os"
	"runtime"
	"strings"
	"testing"

	seccomp "github.com/elastic/go-seccomp-bpf"
)

func TestAKernelWithoutLandlock(t *testing.T) {
	t.Parallel()
	s := newScripted(t, "python", counters["python"])
	// The filter stays on this thread, which ends with the test, and passes to what it starts.
	runtime.LockOSThread()
	check(t, seccomp.LoadFilter(seccomp.Filter{NoNewPrivs: true, Policy: seccomp.Policy{
		DefaultAction: seccomp.ActionAllow,
		Syscalls:      []seccomp.SyscallGroup{{Action: seccomp.ActionErrno, Names: []string{"landlock_create_ruleset"}}},
	}}))
	expect := func(command string, succeeds bool, words ...string) {
		t.Helper()
		output, err := s.command(strings.Fields(command)...).CombinedOutput()
		for _, word := range words {
			if (err == nil) != succeeds || !strings.Contains(string(output), word) {
				t.Errorf("%s: %v; want %q in\n%s", command, err, word, output)
			}
		}
	}
	expect("doctor", false, "no Landlock, seccomp", `"read other files","blocked":false`, `"use the network","blocked":true`)
	expect("call op", false, "server_unavailable", `sandbox is "required" and here ops could read other files, write other files;`)
	check(t, os.WriteFile(s.app+"/plugin.toml", []byte("tiers.python.sandbox = 'best-effort'"), 0o600))
	expect("call op", true, `{"result":1}`, "sandbox is partial")
}
