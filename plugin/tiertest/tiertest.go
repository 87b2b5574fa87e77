// Package tiertest is the suite that every tier passes. It drives the tier's
// real binary over net/rpc, with a small program in the tier's language.
//
// That program prints nothing as it is evaluated, and exports these ops:
//
//	echo      returns its input
//	nothing   returns no value
//	context   returns [ctx.user_id, ctx.trigger]
//	get       returns ctx.records.get("global", "notes", input), or [code, status, message] of the HostError
//	print     prints input to stdout, then "on stderr" to stderr, each with a line end
//	spin      prints "spinning" with a line end, and loops forever
//	flood     prints forever
//	throw     throws an error whose message is input
//	exit      ends the process with status 3
//	hog       takes memory, and keeps it, until there is no more
//	not_json  returns a value that JSON cannot hold
//	garbage   writes input to file descriptor 3, and returns
//	linger    leaves a timer, thread or handler behind that would run for an hour, and returns "done"
//	fresh     returns [calls that this process has seen, whether the file "left" exists, the text of "data.txt",
//	          a random number], and then makes "left" and overwrites "data.txt"
//	env       returns its environment as an object, with the working directory as "cwd"
//	attempt   tries input.action on input.target, and returns "done" or "denied": read, write, chmod,
//	          list and link (to "here") a path, connect to a loopback port, spawn a program, signal a pid with SIGTERM
//
// A tier that supports streams, threads or durable ops opts in to their tests with [Suite.Scripts].
package tiertest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tierhost/tierhost/plugin"
)

const (
	// hangTimeout is far longer than anything here takes. It only turns a hang into a failure.
	hangTimeout     = time.Minute
	programID       = "suite"
	maxMessageBytes = 8 << 20
)

// A Suite is a tier and the program to test it with.
type Suite struct {
	Binary  string
	Runtime string // Passed on as the runtime setting; empty for the tier's default.
	Mode    string // Likewise. If it is set, the tier must follow it.
	Files   fs.FS  // The program, as it would be in server/.
	Entry   string
	// Broken is the source of an entrypoint with a syntax error on its second line.
	Broken string
	// Scripts lists the ops for the optional groups of tests. Without any, those groups do not run.
	Scripts []Script
}

// Run runs the suite as subtests of t. Under root, it then runs t again as an
// ordinary user; for that, TestMain must use [Main], and Files must be embedded.
func Run(t *testing.T, suite Suite) {
	s := start(t, suite)
	for _, group := range []map[string]func(*testing.T, *session){callCases, failureCases, sandboxCases, lifeCases} {
		runCases(t, group, s)
	}
	for _, script := range suite.Scripts {
		t.Run(script.Op, func(t *testing.T) { script.runCases(t, s) })
	}
	if os.Geteuid() == 0 {
		name := t.Name()
		t.Run("as an ordinary user", func(t *testing.T) { rerunUnprivileged(t, name, suite.Binary) })
	}
}

func runCases[S any](t *testing.T, cases map[string]func(*testing.T, S), subject S) {
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) { cases[name](t, subject) })
	}
}

// A session is a started tier with the suite's program loaded.
type session struct {
	Suite
	tier    *plugin.Process
	config  plugin.Config
	program plugin.Program
	runtime string
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, suite Suite) *session { return startWithMemory(t, suite, 128) }

func startWithMemory(t *testing.T, suite Suite, memoryMB int) *session {
	ctx, cancel := context.WithTimeout(t.Context(), hangTimeout)
	defer cancel()
	// The path of t.TempDir can be too long for a socket.
	dir := must(filepath.EvalSymlinks(must(os.MkdirTemp("/tmp", "tiertest-"))(t)))(t)
	t.Cleanup(func() { check(t, plugin.RemoveScratch(dir)) })
	s := &session{Suite: suite, config: plugin.Config{
		AppDir: filepath.Join(dir, "app"), ScratchDir: filepath.Join(dir, "scratch"),
		Hidden:  []string{filepath.Join(dir, "shared", "data")},
		Runtime: suite.Runtime, Mode: suite.Mode, Pool: 2, MemoryMB: memoryMB, Confine: true,
		ReadPaths: []string{filepath.Join(dir, "shared")}, Env: map[string]string{"GREETING": "héllo"},
	}}
	for _, dir := range []string{filepath.Join(s.config.AppDir, "server"), s.config.ScratchDir, s.config.Hidden[0]} {
		check(t, os.MkdirAll(dir, 0o700))
	}
	check(t, os.WriteFile(filepath.Join(s.config.ReadPaths[0], "open.txt"), []byte("open"), 0o600))

	output := &host{}
	s.tier = must(plugin.Launch(ctx, plugin.Command{
		Path: suite.Binary, SocketDir: dir, Output: output,
		Env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "HOST_SECRET=not for ops"},
	}))(t)
	t.Cleanup(func() {
		s.tier.Close()
		if t.Failed() {
			t.Logf("the tier printed:\n%s", output.logs())
		}
	})
	info, err := s.tier.Start(ctx, s.config)
	if err != nil && os.Getenv(builtEnv) != "" && strings.Contains(err.Error(), "was not found") {
		t.Skipf("only root can reach the runtime: %v", err)
	}
	if err != nil || !info.Sandboxed || !filepath.IsAbs(info.Runtime) || info.RuntimeVersion == "" {
		t.Fatalf("Start = %+v, %v; want a runtime and a full sandbox", info, err)
	}
	if suite.Mode != "" && info.Mode != suite.Mode {
		Missing(t, strings.Join(info.Warnings, "; "))
	}
	s.runtime = info.Runtime

	s.program = plugin.Program{ID: programID, Entry: suite.Entry}
	s.program.Files = []plugin.File{{Path: "data.txt", Data: []byte("original")}}
	check(t, fs.WalkDir(suite.Files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			data := must(fs.ReadFile(suite.Files, path))(t)
			s.program.Files = append(s.program.Files, plugin.File{Path: path, Data: data})
		}
		return err
	}))
	must(s.tier.Load(ctx, s.program))(t)
	return s
}

// call runs an op. The input is JSON.
func (s *session) call(ctx context.Context, h plugin.Host, op, input string) (string, error) {
	return s.run(ctx, h, plugin.Call{ProgramID: programID, Kind: plugin.KindOp, Op: op, Input: []byte(input)})
}

func (s *session) run(ctx context.Context, h plugin.Host, call plugin.Call) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, hangTimeout)
	defer cancel()
	call.Context = []byte(`{"trigger":"sync","user_id":"ann"}`)
	call.MaxMessageBytes = cmp.Or(call.MaxMessageBytes, maxMessageBytes)
	result, err := s.tier.Run(ctx, call, h)
	return string(result.Value), err
}

// expect runs an op that must return want, as JSON values compare.
func (s *session) expect(t *testing.T, op, input, want string) {
	t.Helper()
	if got, err := s.call(t.Context(), &host{}, op, input); err != nil || !sameJSON(got, want) {
		t.Errorf("%s(%.200s) = %.200s, %v; want %.200s", op, input, got, err, want)
	}
}

func sameJSON(a, b string) bool {
	var x, y any
	return json.Unmarshal([]byte(a), &x) == nil && json.Unmarshal([]byte(b), &y) == nil && reflect.DeepEqual(x, y)
}

// expectError checks an error's code, and that its message holds each of words.
func expectError(t *testing.T, err error, code plugin.Code, words ...string) {
	t.Helper()
	if err == nil || plugin.AsError(err).Code != code {
		t.Fatalf("got %#v; want an error with the code %s", err, code)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("the error does not say %q:\n%v", word, err)
		}
	}
}

// host keeps what a call prints, and answers its host calls with answer.
type host struct {
	answer func(name string, args []byte) ([]byte, error)
	onLog  func(all string)

	mu   sync.Mutex
	text strings.Builder
}

func (h *host) Call(_ context.Context, name string, args []byte) ([]byte, error) {
	if h.answer == nil {
		return nil, fmt.Errorf("unexpected host call %s", name)
	}
	return h.answer(name, args)
}

func (h *host) Write(text []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.text.Write(text)
}

func (h *host) Log(text []byte) {
	_, _ = h.Write(text)
	if h.onLog != nil {
		h.onLog(h.logs())
	}
}

func (h *host) Waiting(bool) {}

func (h *host) logs() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.text.String()
}
