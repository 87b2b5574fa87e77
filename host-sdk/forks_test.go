package hostsdk_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/plugin/tiertest"
)

const pooled = "tiers.node.mode = 'pool'\ntiers.python.mode = 'pool'\n"

func (f *fixture) needFork() *fixture {
	if f.check(f.host.Wait(f.Context())); f.tier().Mode != "fork" {
		tiertest.Missing(f.T, "a Node that can fork: "+f.logged())
	}
	return f
}

// expectAllDifferent calls an op that returns a list, and finds no value twice.
func (f *fixture) expectAllDifferent(calls int) {
	seen := map[string]bool{}
	for range calls {
		var values []json.RawMessage
		if run := f.call("op", "null"); json.Unmarshal(run.Result, &values) != nil {
			f.Fatal(run.Err)
		}
		for i, value := range values {
			if seen[string(value)] {
				f.Errorf("value %d, %s, came twice", i, value)
			}
			seen[string(value)] = true
		}
	}
}

func TestForkedNodesShareNothing(t *testing.T) {
	t.Parallel()
	f := newProgram(t, "main.js", files{"server/main.js": `
		const crypto = require("crypto"), fs = require("fs"), vm = require("vm");
		exports.op = async () => {
			if (fs.leftover ?? globalThis.leftover) throw new Error("state was left");
			fs.leftover = globalThis.leftover = true;
			const draws = Array.from({ length: 2000 }, Math.random), mean = draws.reduce((a, b) => a + b) / draws.length;
			if (Math.abs(mean - 0.5) > 0.05 || draws.some((n) => n < 0 || n >= 1)) throw new Error("the mean is " + mean);
			const { publicKey } = crypto.generateKeyPairSync("ed25519");
			return [process.pid, process.cwd(), process.env.HOME + "/", draws[0], vm.runInNewContext("Math.random()"), crypto.randomUUID(), crypto.randomInt(2 ** 47),
				crypto.randomBytes(16), [...globalThis.crypto.getRandomValues(new Uint32Array(4))], publicKey.export({ format: "jwk" }).x];
		}`}).open().needFork()
	f.expectAllDifferent(30)

	// V8 would hand hot WebAssembly to a thread that only the server has, and Node would wait for it.
	f.write(files{"server/main.js": `exports.op = async () => {
		const { add } = (await WebAssembly.instantiate(Buffer.from("AGFzbQEAAAABBwFgAn9/AX8DAgEABwcBA2FkZAAACgkBBwAgACABags=", "base64"))).instance.exports;
		for (let sum = 0; sum < 1e7; ) sum = add(sum, 1);
		await new Promise(() => {});
	}`})
	f.expectError(f.call("op", "null"), plugin.CodeUpstreamFailed, "settle")
	f.write(files{"server/main.js": `exports.op = async () => {
		await new Promise((done) => setTimeout(done, 150));
		return (await require("util").promisify(require("crypto").pbkdf2)("a", "b", 500000, 8, "sha512")).length;
	}`})
	f.expect("op", "null", "8")
	f.write(files{"server/main.js": `const { Worker } = require("worker_threads"), { once } = require("events"), vm = require("vm");
		const inThread = async () => {
			const thread = new Worker("require('worker_threads').parentPort.postMessage(Math.random())", { eval: true });
			return (await Promise.all([once(thread, "message"), once(thread, "exit")]))[0][0];
		};
		exports.op = async () => [await inThread(), vm.runInNewContext("Math.random()"), vm.runInNewContext("Math.random()"), await inThread(), await inThread()]`})
	f.expectAllDifferent(3)
	f.write(files{"server/main.js": `exports.op = () => Object.values(process.memoryUsage()).every((bytes) => bytes > 0)`})
	f.expect("op", "null", "true")
	f.write(files{"server/late.mjs": "export default 7", "server/main.js": `exports.op = async (name) => { setTimeout(() => { throw new Error("late " + found) }); const found = (await import(name)).default; await new Promise(() => {}) }`})
	f.expectError(f.call("op", `"./late.mjs"`), plugin.CodeUpstreamFailed, "server/main.js:1")
}

func TestANodeThatCannotForkUsesThePool(t *testing.T) {
	t.Parallel()
	f := newProgram(t, "main.js", files{"plugin.toml": "tiers.node.env.NODE_OPTIONS = '--no-addons'", "server/main.js": "exports.op = () => 1"})
	if f.open().expect("op", "null", "1"); f.tier().Mode != "pool" {
		t.Errorf("the mode is %s", f.tier().Mode)
	}
	f.awaitLog("it uses the pool and not a fork server, because")
}

func TestAForkedChildLosesWhatItsServerMayDo(t *testing.T) {
	t.Parallel()
	f := newProgram(t, "main.py", files{"server/main.py": `import ctypes, os
libc = ctypes.CDLL(None)
def op(input, ctx):
    server = os.getppid()
    return [libc.fork(), libc.kill(server, 0), libc.tgkill(server, server, 0), libc.prctl(1, 0), libc.kill(os.getpid(), 0)]`})
	f.open().needFork().expect("op", "null", "[-1,-1,-1,-1,0]")
}

func TestAForkedChildKeepsAHomeThatTheSettingsGive(t *testing.T) {
	runPrograms(t, map[string]program{
		"node":   nodeProgram(`["/x",true]`, "exports.op = () => [process.env.HOME, process.env.TMPDIR === process.cwd()]"),
		"python": pythonProgram(`["/x",true]`, "import os\ndef op(input, ctx): return [os.getenv('HOME'), os.getenv('TMPDIR') == os.getcwd()]"),
	}, "tiers.node.env.HOME = '/x'\ntiers.python.env.HOME = '/x'")
}

func TestPreload(t *testing.T) {
	t.Parallel()
	f := newProgram(t, "main.py", files{"plugin.toml": "tiers.python.preload = ['dice', 'helper', 'absent']", "server/helper.py": "", "server/main.py": `
import os, sys
ahead = "dice" in sys.modules, "helper" in sys.modules
import dice, helper
def op(input, ctx):
    assert ahead == (True, False) and dice.confined and not dice.rolls, (ahead, dice.rolls)
    dice.rolls.append(os.environ["DICE"])
    dice.tempfile.mkstemp()
    return [dice.own.random(), dice.random.random()]`})
	f.run("python3", "-m", "venv", "--without-pip", ".venv")
	sites, _ := filepath.Glob(f.path(".venv/lib/*/site-packages"))
	f.check(os.WriteFile(sites[0]+"/dice.py", fmt.Appendf(nil, `
import os, random, tempfile
os.environ["DICE"] = tempfile.gettempdir()
own, rolls, confined = random.Random(), [], False
try: open(%q)
except PermissionError: confined = True`, f.path("terminus.json")), 0o600))
	f.open().expectAllDifferent(10)
	f.expectWords(f.logged(), "cannot preload helper: it is the app's own code", "cannot preload absent: the package absent is not installed")

	for name, c := range map[string]struct{ source, left string }{
		"reader":  {"file = open(__file__)", "an open file"},
		"spinner": {"import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()", "a thread"},
		"mapper":  {"import mmap\nshared = mmap.mmap(-1, 8)", "a writable mmap"},
	} {
		g := newProgram(t, "main.py", files{"server/main.py": "def op(input, ctx): pass",
			"plugin.toml": fmt.Sprintf("[tiers.python]\npreload = [%q]\nruntime = %q", name, f.path(".venv/bin/python"))})
		f.check(os.WriteFile(sites[0]+"/"+name+".py", []byte(c.source), 0o600))
		g.expectError(g.open().call("op", "null"), plugin.CodeUnavailable, "cannot preload "+name+": it leaves "+c.left)
	}
}

func TestPreloadedNumpyDrawsAnew(t *testing.T) {
	t.Parallel()
	python := os.Getenv("TIERHOST_TEST_OTHER_PYTHON")
	if python == "" {
		tiertest.Missing(t, "a Python with numpy in TIERHOST_TEST_OTHER_PYTHON")
	}
	f := newProgram(t, "main.py", files{
		"plugin.toml":    "[tiers.python]\npreload = ['numpy', 'numpy.random', 'dice']",
		"server/main.py": "import dice, numpy\ndef op(input, ctx): return [dice.new.random(), dice.old.rand(), numpy.random.rand(), numpy.random.default_rng().random(), (numpy.random.rand(200, 200) @ numpy.ones((200, 200))).sum()]",
	})
	f.run(python, "-m", "venv", "--without-pip", "--system-site-packages", ".venv")
	sites, _ := filepath.Glob(f.path(".venv/lib/*/site-packages"))
	f.check(os.WriteFile(sites[0]+"/dice.py", []byte("from numpy import random\nnew, old = random.default_rng(), random.RandomState()"), 0o600))
	f.open().expectAllDifferent(10)
}
