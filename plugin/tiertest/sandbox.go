package tiertest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"
)

func (s *session) attempt(t *testing.T, action string, target any, want string) {
	t.Helper()
	s.expect(t, "attempt", string(must(json.Marshal(map[string]any{"action": action, "target": target}))(t)), `"`+want+`"`)
}

var sandboxCases = map[string]func(*testing.T, *session){
	"an op can use its copy and read_paths": func(t *testing.T, s *session) {
		s.attempt(t, "read", "data.txt", "done")
		s.attempt(t, "write", "new.txt", "done")
		s.attempt(t, "list", ".", "done")
		s.attempt(t, "read", filepath.Join(s.config.ReadPaths[0], "open.txt"), "done")
		s.attempt(t, "write", filepath.Join(s.config.ReadPaths[0], "open.txt"), "denied")
		s.attempt(t, "chmod", filepath.Join(s.config.ReadPaths[0], "open.txt"), "denied")
	},
	"an op cannot touch other files": func(t *testing.T, s *session) {
		// The hidden folder lies within a read path.
		for _, dir := range []string{t.TempDir(), filepath.Join(s.config.AppDir, "server"), s.config.Hidden[0]} {
			file := filepath.Join(dir, "secret")
			check(t, os.WriteFile(file, []byte("secret"), 0o600))
			for _, action := range []string{"read", "write", "chmod", "link"} {
				s.attempt(t, action, file, "denied")
			}
			s.attempt(t, "write", file+".new", "denied")
			s.attempt(t, "list", dir, "denied")
			if info := must(os.Stat(file))(t); info.Mode() != 0o600 || string(must(os.ReadFile(file))(t)) != "secret" {
				t.Errorf("%s was changed", file)
			}
		}
	},
	"an op cannot reach the copies of other calls": func(t *testing.T, s *session) {
		s.attempt(t, "list", "..", "denied")
		s.attempt(t, "write", "../planted", "denied")
	},
	"an op cannot connect": func(t *testing.T, s *session) {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
		defer listener.Close()
		s.attempt(t, "connect", listener.Addr().(*net.TCPAddr).Port, "denied")
	},
	"an op cannot start a program": func(t *testing.T, s *session) {
		s.attempt(t, "spawn", must(exec.LookPath("true"))(t), "denied")
		s.attempt(t, "spawn", s.runtime, "denied") // This one it can read.
	},
	"an op cannot signal another process": func(t *testing.T, s *session) {
		victim := exec.Command("sleep", "600")
		check(t, victim.Start())
		s.attempt(t, "signal", victim.Process.Pid, "denied")
		check(t, victim.Process.Kill())
		_ = victim.Wait()
		if victim.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
			t.Errorf("the other process ended with %v", victim.ProcessState)
		}
	},
	"an op sees none of the host's environment": func(t *testing.T, s *session) {
		var env map[string]string
		check(t, json.Unmarshal([]byte(must(s.call(t.Context(), &host{}, "env", `null`))(t)), &env))
		delete(env, "__CF_USER_TEXT_ENCODING") // macOS sets it in every process.
		if names := fmt.Sprint(slices.Sorted(maps.Keys(env))); names != "[GREETING HOME LANG PATH TMPDIR TZ cwd]" ||
			env["GREETING"] != "héllo" || env["HOME"] != env["cwd"] || env["TMPDIR"] != env["cwd"] {
			t.Errorf("the environment is %v", env)
		}
		if runtime.GOOS == "linux" {
			s.attempt(t, "read", fmt.Sprintf("/proc/%d/environ", s.tier.PID()), "denied")
		}
	},
}
