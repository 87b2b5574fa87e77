package hostsdk_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/plugin"
)

const droppedIn = "plugins/tierhost-tier-fake"

// newDropIn makes an app whose tier is found only in its own plugins folder, and returns the good binary.
func newDropIn(t *testing.T) (*fixture, string) {
	f := newProbe(t, "fake", "")
	f.options.PluginDirs = []string{f.path("plugins")}
	binary, err := os.ReadFile(filepath.Join(binDir, "tierhost-tier-fake"))
	f.check(err)
	return f, string(binary)
}

func (f *fixture) drop(binary string) {
	f.write(files{droppedIn: binary})
	f.check(os.Chmod(f.path(droppedIn), 0o755))
}

func (f *fixture) awaitGeneration(number int) hostsdk.Tier {
	f.Helper()
	f.await(fmt.Sprint("generation ", number), func() bool {
		return f.tier().Generation >= number && f.tier().State == "ready"
	})
	return f.tier()
}

func (f *fixture) awaitError(words string) {
	f.Helper()
	f.await("the error "+words, func() bool { return strings.Contains(f.tier().Error, words) })
}

func (f *fixture) awaitExit(pid int) {
	f.Helper()
	f.await("the process to end", func() bool { return syscall.Kill(pid, 0) != nil })
}

func TestDropInAndRemove(t *testing.T) {
	t.Parallel()
	f, good := newDropIn(t)
	f.open().expectError(f.call("echo", "1"), plugin.CodeUnavailable,
		`terminus.json:2: there is no tier named "fake"`, "tiers install")

	// A slow copy, into a folder that was not there.
	f.drop(good[:len(good)/2])
	f.awaitError("truncated")
	f.drop(good)
	first := f.awaitGeneration(1)
	f.expect("echo", "1", strconv.Itoa(first.PID))
	if first.Error != "" || first.SHA256 != fmt.Sprintf("%x", sha256.Sum256([]byte(good))) {
		t.Errorf("%+v", first)
	}

	// One in an earlier folder takes over.
	f.write(files{
		"plugin.toml":              "host.plugin_dirs = ['first']",
		"first/tierhost-tier-fake": "#!/bin/sh\nexec " + filepath.Join(binDir, "tierhost-tier-fake"),
	})
	second := f.awaitGeneration(2)
	f.expectWords(second.Path+f.logged(), "first/tierhost-tier-fake", "host.plugin_dirs can replace tiers")
	f.awaitExit(first.PID)

	f.check(os.RemoveAll(f.path("plugins")))
	f.check(os.RemoveAll(f.path("first")))
	f.awaitExit(second.PID)
	f.expectError(f.call("echo", "1"), plugin.CodeUnavailable, "no tier named")
}

func TestABadGenerationNeverGetsACall(t *testing.T) {
	t.Parallel()
	f, good := newDropIn(t)
	f.drop(good)
	serving := f.open().awaitGeneration(1)
	const machineOffset = 18
	type attempt struct {
		change func()
		words  []string
	}
	binary := func(text string, words ...string) attempt { return attempt{func() { f.drop(text) }, words} }
	settings := func(text string, words ...string) attempt {
		return attempt{func() { f.write(files{"plugin.toml": "[tiers.fake]\n" + text}); f.drop(good) }, words}
	}
	mode := func(path string, mode os.FileMode, words ...string) attempt {
		return attempt{func() { f.drop(good); f.check(os.Chmod(f.path(path), mode)) }, words}
	}
	attempts := []attempt{
		binary("", "truncated"),
		binary("junk that is no program", "not a program for this machine"),
		binary("#!/absent", "interpreter"),
		binary("#!/bin/sh\necho '{\"@message\":1}' >&2; echo why >&2; exit 7", "exit status 7", "why"),
		binary("#!/bin/sh\nyes junk", `printed "junk"`),
		binary("#!/bin/sh\nsleep 600", "handshake in time"),
		binary("#!/bin/sh\necho '1|99|unix|/absent|netrpc'; sleep 600", "version 99", "version 2"),
		mode(droppedIn, 0o644, "not executable"),
		mode(droppedIn, 0o757, "other users can write", "tierhost-tier-fake;"),
		settings("env.MODE = 'wrong'", "test call"),
		settings("env.MODE = 'unconfined'", `sandbox is "required"`, "roam"),
		settings("sha256 = '"+strings.Repeat("0", 64)+"'", "pins 000", serving.SHA256),
		mode("plugins", 0o777, "other users can write", "plugins;"),
	}
	if strings.HasPrefix(good, "\x7fELF") {
		foreign := good[:machineOffset] + "\xf3" + good[machineOffset+1:]
		attempts = append([]attempt{binary(foreign, "another architecture")}, attempts...)
	}
	for _, a := range attempts {
		a.change()
		f.check(f.host.ReloadTiers(t.Context()))
		f.expectWords(f.tier().Error, a.words...)
		f.expect("echo", "1", strconv.Itoa(serving.PID))
	}

	// Even now a crash is followed by the last good binary and settings.
	f.check(syscall.Kill(serving.PID, syscall.SIGKILL))
	restarted := f.awaitGeneration(2)
	f.expectWords(restarted.Error, "other users can write", "signal: killed")

	f.check(os.Chmod(f.path("plugins"), 0o755))
	f.write(files{"plugin.toml": fmt.Sprintf(
		"[tiers.fake]\nsha256 = %q\nsandbox = 'best-effort'\nenv.MODE = 'unconfined'", serving.SHA256)})
	if last := f.awaitGeneration(3); last.Error != "" || last.Sandbox != "partial" {
		t.Errorf("%+v", last)
	}
	f.expectWords(f.logged(), "sandbox is partial: ops can roam", "tiers.fake.sandbox lets ops run unconfined")
}

func TestASlowCallFinishesOnItsGeneration(t *testing.T) {
	t.Parallel()
	f := newProgram(t, "main.py", files{
		"plugin.toml":    "tiers.python.env.N = 'old'",
		"server/main.py": "import os\ndef op(wait, ctx):\n  wait and ctx.call('meet')\n  return os.environ['N']",
	}).open()
	finish := f.hold("op", "true")
	old := f.tier()
	f.write(files{"plugin.toml": "tiers.python.runtime = 'tierhost-absent'"})
	f.awaitError(`the runtime "tierhost-absent" was not found`)
	f.expect("op", "false", `"old"`)
	f.write(files{"plugin.toml": "[tiers.python]\nenv.N = 'new'\nsandbox = 'off'"})
	if tier := f.awaitGeneration(2); tier.Sandbox != "off" {
		t.Errorf("%+v", tier)
	}
	f.expect("op", "false", `"new"`)
	f.expectResult(finish(), `"old"`)
	f.awaitExit(old.PID)
}

func TestASwapThatFailedIsTriedAgain(t *testing.T) {
	t.Parallel()
	f := newProgram(t, "main.py", files{"server/main.py": "def op(i, ctx): return 1"}).open()
	runtime := f.awaitGeneration(1).Runtime
	f.write(files{"plugin.toml": "tiers.python.runtime = './later'"})
	f.awaitError("was not found")
	f.write(files{"later": "#!/bin/sh\nexec '" + runtime + `' "$@"`})
	f.expectWords(f.awaitGeneration(2).Error, "!not found")
}

func TestAGenerationThatCannotLoadTheProgramIsRefused(t *testing.T) {
	t.Parallel()
	f := newProgram(t, "main.js", files{
		"server/main.js": `exports.op = () => require("../one.json")`, "one.json": "1",
		"plugin.toml": "tiers.node.read_paths = ['one.json']",
	}).open()
	f.expect("op", "null", "1")
	f.write(files{"plugin.toml": "tiers.node.pool = 1"})
	f.awaitError("cannot load the program that generation 1 runs")
}

func TestChangingTheRuntimeUnderLoad(t *testing.T) {
	sources := files{
		"main.js": "exports.op = () => process.versions.node",
		"main.py": "import platform\ndef op(i, ctx): return platform.python_version()",
	}
	eachLanguage(t, func(t *testing.T, language string) {
		other, entry := otherRuntime(t, language), entries[language]
		f := newProgram(t, entry, files{"server/" + entry: sources[entry]}).open()
		versions := []string{f.awaitGeneration(1).RuntimeVersion}
		f.underLoad(4, "op", "null", func(run hostsdk.Run) {
			if run.Err != nil {
				t.Error(run.Err)
			}
		}, func() {
			for i, runtime := range []string{other, ""} {
				f.write(files{"plugin.toml": fmt.Sprintf("tiers.%s.runtime = %q", language, runtime)})
				versions = append(versions, f.awaitGeneration(i+2).RuntimeVersion)
				f.expect("op", "null", strconv.Quote(versions[i+1]))
			}
		})
		if versions[0] == versions[1] || versions[0] != versions[2] {
			t.Errorf("the versions were %v", versions)
		}
	})
}

func TestACallOnADeadTierIsNotRunAgain(t *testing.T) {
	t.Parallel()
	f := newProbe(t, "fake", "").open()
	run := f.hold("crash", "null")()
	words := []string{"exit status 2", "calls pending: 1 (crash)", "first words", "bytes left out", "panic: last words"}
	f.expectError(run, plugin.CodeUnavailable, words...)
	restarted := f.awaitGeneration(2)
	f.expectWords(restarted.Error, words...)
	f.expect("echo", "1", strconv.Itoa(restarted.PID))
	if len(f.meetings) > 0 || len(run.Err.Message) > 5000 {
		t.Errorf("%d more meetings, and a message of %d bytes", len(f.meetings), len(run.Err.Message))
	}
}

func TestACrashLoopIsReported(t *testing.T) {
	t.Parallel()
	f := newProbe(t, "fake", "tiers.fake.env.MODE = 'short-lived'").open()
	var tier hostsdk.Tier
	f.await("the tier to fail", func() bool {
		tier = f.tier()
		return tier.State == "failed" && strings.Contains(tier.Error, "crash loop")
	})
	f.expectWords(tier.Error, "exit status 9")
	f.write(files{"plugin.toml": "#"})
	f.await("the tier to recover", func() bool { tier = f.tier(); return tier.State == "ready" && tier.Error == "" })
}

func TestATierThatStopsAnswering(t *testing.T) {
	t.Parallel()
	f := newProbe(t, "fake", "").open()
	f.check(syscall.Kill(f.awaitGeneration(1).PID, syscall.SIGSTOP))
	f.expectError(f.call("spin", text(4<<20)), plugin.CodeDeadlineExceeded, "500 ms")
	f.expectWords(f.awaitGeneration(2).Error, "stopped answering")
}

func TestATierGetsNoMoreThanItNeeds(t *testing.T) {
	t.Setenv("CLOUD_SECRET", "hunter2")
	f := newProbe(t, "fake", "").open()
	f.expectWords(string(f.call("whoami", "null").Result), "PATH=", "!hunter2")
	f.expectWords(f.call("spin", "null").Logs, "the run has ended")
}

func TestWorkersThatDieIdleCostNoCall(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language string) {
		f := newProbe(t, language, "").open()
		group := strconv.Itoa(f.awaitGeneration(1).PID)
		parents := func() map[string]string {
			living := map[string]string{}
			for line := range strings.Lines(f.run("ps", "-A", "-o", "pid=,pgid=,stat=,ppid=")) {
				if fields := strings.Fields(line); fields[1] == group && fields[0] != group && fields[2][0] != 'Z' {
					living[fields[0]] = fields[3]
				}
			}
			return living
		}
		f.expect("echo", "1", "1")
		victims := parents()
		for victim := range victims {
			pid, _ := strconv.Atoi(victim)
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		// One that was forked meanwhile dies with its server.
		f.await("the workers to die", func() bool {
			living := parents()
			for pid, parent := range living {
				if victims[pid] != "" || victims[parent] != "" || parent != group && living[parent] == "" {
					return false
				}
			}
			return true
		})
		f.expect("echo", "1", "1")
	})
}

func TestCancellingKillsTheOp(t *testing.T) {
	t.Parallel()
	f := newProgram(t, "main.py", files{
		"server/main.py": "import os\ndef op(i, ctx):\n  ctx.call('added', os.getpid())\n  while True: pass",
	})
	ctx, cancel := context.WithCancel(t.Context())
	pids := make(chan int, 1)
	f.options.Calls["added"] = func(_ context.Context, call hostsdk.Call) (any, error) {
		pid, err := strconv.Atoi(string(call.Args))
		pids <- pid
		cancel()
		return nil, err
	}
	run, _ := f.open().host.Invoke(ctx, hostsdk.Request{Op: "op"})
	f.expectError(run, plugin.CodeUnavailable, "cancelled")
	f.awaitExit(<-pids)
}
