package hostsdk_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/plugin/tiertest"
)

const cleanTrace = "!tierhost-run-"

// A program's op returns want, or fails with words in its error. Its logs have the words in logs.
type program struct {
	entry       string
	content     files
	want        string
	words, logs []string
}

var programs = map[string]program{
	"ES modules with top-level await": {entry: "main.mjs", want: `["a/b",3,"data",true]`, content: files{
		"server/main.mjs": `import { join } from "path"; import { HostError } from "tierhost"; import { data } from "./lib/data.mjs";
			const { three } = await import("./three.cjs");
			export const op = () => [join("a", "b"), three, data, new HostError() instanceof Error];`,
		"server/three.cjs":    "exports.three = 3",
		"server/lib/data.mjs": `import fs from "node:fs"; export const data = fs.readFileSync(new URL("data.txt", import.meta.url), "utf8");`,
		"server/lib/data.txt": "data",
	}},
	"TypeScript with aliases": {entry: "api/main.ts", want: `[1,"Box",true]`, content: files{
		"tsconfig.json":      "\uFEFF{ // Comment.\n" + `"extends": "../secret.json", "compilerOptions": {"paths": {"@/*": ["./server/*"]},}}`,
		"../secret.json":     "not JSON, so reading it would fail",
		"server/api/main.ts": `import { Kind, Box } from "@/kind"; import type { Op } from "tierhost"; export const op: Op = () => [Kind.B, Box.name, __dirname === process.cwd() + "/api"];`,
		"server/kind.ts":     "export enum Kind { A, B }; export class Box { static one = new Box() }",
	}},
	"a computed require": {entry: "main.js", want: `[true,"pkg"]`, content: files{
		"server/main.js":            "#!/usr/bin/env node\n" + `exports.op = () => [require("./handlers/" + "a".trim()) === require("./handlers/a.js"), require("pkg")];`,
		"server/handlers/a.js":      "module.exports = {}",
		"server/handlers/README.md": "Not code.",
		"node_modules/pkg/index.js": `module.exports = "pkg"`,
	}},
	"a comment is no computed require": {entry: "main.js", want: `[1,1]`, content: files{
		"package.json":   `{"imports": {"#one": "./server/one.js"}}`,
		"server/main.js": `exports.op = () => [require("#one"), require("./o" + "ne.js")]; // We require (at least) one.`, "server/one.js": "module.exports = 1",
	}},
	"ES module packages that Node must load": {entry: "main.mjs", want: `["named","awaited",true]`, content: files{
		"server/main.mjs":                  `import { named } from "mjs"; import awaited from "wasm"; import "bare"; export const op = () => [named, awaited, globalThis.bare];`,
		"node_modules/mjs/package.json":    `{"exports": "./index.mjs"}`,
		"node_modules/mjs/index.mjs":       `export const named = import.meta.url && "named"`,
		"node_modules/wasm/package.json":   `{"type": "module"}`,
		"node_modules/wasm/index.js":       `import fs from "fs/promises"; export default await fs.readFile(new URL("data", import.meta.url), "utf8")`,
		"node_modules/wasm/data":           "awaited",
		"node_modules/bare/package.json":   `{"type": "module", "dependencies": {"effect": "*"}}`,
		"node_modules/bare/index.js":       `import.meta.url; import "effect"`,
		"node_modules/effect/package.json": `{"type": "module"}`,
		"node_modules/effect/index.js":     `globalThis.bare = true`,
	}},
	"a package is one copy, however it is reached": {entry: "main.mjs", want: `[["de"],true,"own",true,"worker"]`, content: files{
		"server/main.mjs": `import days from "days"; import { createRequire } from "module"; import { Worker } from "worker_threads"; import { once } from "events";
			export const op = async (input) => (await import("days/" + (input ?? "de") + ".js"), [days.locales, createRequire(import.meta.url)("days") === days,
				(await import(new URL("own.mjs", import.meta.url))).default, import.meta.resolve("days/de.js").endsWith("/node_modules/days/de.js"),
				(await once(new Worker("./worker.cjs"), "message"))[0]]);`,
		"server/own.mjs":             `import { HostError } from "tierhost"; export default HostError && "own"`,
		"server/worker.cjs":          `require("worker_threads").parentPort.postMessage(require("days") && "worker")`,
		"node_modules/days/index.js": "exports.locales = []", "node_modules/days/de.js": `require("./index.js").locales.push("de")`,
	}},
	"ES modules are strict": {entry: "main.ts", words: []string{"TypeError"}, content: files{"server/main.ts": `export const op = () => { (Object.freeze({a: 1}) as any).a = 2 };`}},
	"a workspace's other members are closed unless declared": {entry: "main.js", want: `["declared","EACCES","EACCES","EACCES"]`, content: files{
		"package.json": `{"dependencies": {"lib": "*"}}`, "server/package.json": "{}", "node_modules/server": "-> ../server",
		"../node_modules/lib": "-> ../lib", "../lib/package.json": "{}", "../lib/index.js": "module.exports = __dirname", "../lib/.tierhost/host.json": "{}",
		"../node_modules/other": "-> ../other", "../other/package.json": "{}", "../other/.env": "secret",
		"server/main.js": `const read = (path) => { try { return require("fs").readFileSync(require("lib") + path, "utf8") } catch (error) { return error.code } };
			exports.op = () => [read("/package.json") && "declared", ...["/.tierhost/host.json", "/../other/.env", "/../my äpp/server/main.js"].map(read)];`,
	}},
	"the sandbox's refusals are explained": {entry: "main.py", words: []string{"no network but ctx.fetch"}, content: files{"server/main.py": "import socket\ndef op(i, ctx): socket.socket(type=socket.SOCK_DGRAM)"}},
	"the package's own __init__.py, and names like a tool's": {entry: "main.py", want: `[7,"[]"]`, content: files{
		"server/__init__.py": "N = 7", "server/coverage/plans.json": "[]", "server/sediments/a.py": "",
		"server/main.py": "from . import N\nimport sediments.a\ndef op(i, ctx): return [N, open('coverage/plans.json').read()]",
	}},
	"a misspelt module": {entry: "main.py", words: []string{`did you mean "helper"?`, "!pip"}, content: files{"server/main.py": "import helpr", "server/helper.py": ""}},
	"files can be copied within the copy": {entry: "main.js", want: `true`, content: files{
		"server/main.js": `const fs = require("fs"); exports.op = () => (fs.copyFileSync("main.js", require("os").tmpdir() + "/b"), fs.existsSync("b") && process.memoryUsage().rss > 0);`,
	}},
	"packages with data files, and one copy of what they share": {entry: "main.js", want: `["table","esm table",7,true,"fallback"]`, content: files{
		"server/main.js": `import data from "data"; import table, { seven } from "esm-data"; import shared from "shared"; import optional from "optional";
			export const op = () => [data.table, table, seven, data.shared === shared, optional];`,
		"node_modules/data/package.json":     `{"peerDependencies": {"shared": "*"}}`,
		"node_modules/data/index.js":         `module.exports = {table: require("fs").readFileSync(__dirname + "/table", "utf8"), shared: require("shared")}`,
		"node_modules/data/table":            "table",
		"node_modules/esm-data/package.json": `{"type": "module", "exports": {"import": "./main.js"}}`,
		"node_modules/esm-data/main.js":      `import fs from "fs"; export const seven = 7; export default fs.readFileSync(new URL("table", import.meta.url), "utf8")`,
		"node_modules/esm-data/table":        "esm table",
		"node_modules/shared/index.js":       "module.exports = {}",
		"node_modules/optional/index.js":     `module.exports = globalThis.never ? require("absent") : "fallback"`,
	}},
	"pnpm's layout, a linked package and a workspace": {entry: "main.js", want: `["b","linked dep","hoisted"]`, content: files{
		"server/main.js": `exports.op = () => [require("a"), require("@me/linked"), require("hoisted")];`,
		"node_modules/a": "-> .pnpm/a@1/node_modules/a",
		"node_modules/.pnpm/a@1/node_modules/a/index.js": `module.exports = require("b" + "")`,
		"node_modules/.pnpm/a@1/node_modules/b":          "-> ../../b@1/node_modules/b",
		"node_modules/.pnpm/b@1/node_modules/b/index.js": `module.exports = "b"`,
		"node_modules/@me/linked":                        "-> ../../../elsewhere/linked",
		"../elsewhere/linked/package.json":               "{}",
		"../elsewhere/linked/index.js":                   `module.exports = require("path").basename(__dirname) + " " + require("dep")`,
		"../elsewhere/node_modules/dep/index.js":         `module.exports = "dep"`,
		"../node_modules/hoisted/index.js":               `module.exports = "hoisted"`,
	}},
	"a workspace's link to the app opens nothing": {entry: "main.js", words: []string{"EACCES"}, content: files{
		"package.json": "{}", "../node_modules/app": "-> ../my äpp", "node_modules/where/index.js": "module.exports = __dirname",
		"server/main.js": `exports.op = () => require("fs").readFileSync(require("where") + "/../../package.json");`,
	}},
	"an import from read_paths": {entry: "main.ts", want: `[1,true]`, content: files{
		"plugin.toml":    "tiers.node.read_paths = ['shared']",
		"server/main.ts": `import { one, back } from "../shared/one"; import { mine } from "./mine"; export const op = () => [one, back === mine];`,
		"server/mine.ts": "export const mine = {};",
		"shared/one.ts":  `export const one: number = 1; export { mine as back } from "../server/mine";`,
	}},
	"an import from elsewhere": {entry: "main.js", words: []string{"server/main.js:2: secret.json is outside", "read_paths", "!hunter2"}, content: files{
		"server/main.js": "\n" + `exports.op = () => require("../secret.json");`, "secret.json": `{hunter2`,
	}},
	"an import through a package's symlink": {entry: "main.js", words: []string{"secret.txt is outside", "!hunter2"}, content: files{
		"server/main.js": `exports.op = () => require("pkg/leak.txt");`, "node_modules/pkg/leak.txt": "-> ../../secret.txt", "secret.txt": "hunter2",
	}},
	"an import from the data directory": {entry: "main.js", words: []string{"data directory"}, content: files{
		"plugin.toml": "tiers.node.read_paths = ['.']", "server/main.js": `exports.op = () => require("../.tierhost/host.json");`, ".tierhost/host.json": "{}",
	}},
	"a missing Node package": {entry: "main.js", words: []string{"server/main.js:1: the package @a/b is not installed; run `pnpm add @a/b`"}, content: files{
		"server/main.js": `require("@a/b/c");`, "pnpm-lock.yaml": "",
	}},
	"a throw in a TypeScript helper": {entry: "main.ts",
		words: []string{"RangeError: no\n    at fail (server/lib/helper.ts:5:9)\n    at ", "(server/main.ts:2:", "!harness", "!node:", cleanTrace}, content: files{
			"server/main.ts":       `import { fail } from "./lib/helper";` + "\nexport function op() { fail(); }",
			"server/lib/helper.ts": "interface Gone {\n  a: 1\n}\nexport function fail(): Gone {\n  throw new RangeError('no', { cause: __dirname });\n}",
		}},
	"a throw in a timer": {entry: "main.js", words: []string{"late", "server/main.js:1"}, content: files{
		"server/main.js": `exports.op = () => new Promise(() => setTimeout(() => { throw new Error("late") }));`,
	}},
	"a promise that never settles": {entry: "main.js", words: []string{"nothing is left to settle"}, content: files{
		"server/main.js": `exports.op = () => new Promise(() => {});`,
	}},
	"a Map in the result": {entry: "main.js", words: []string{"the result.a[1] is a Map"}, content: files{
		"server/main.js": `exports.op = () => ({a: [new Date(), new Map()]});`,
	}},
	"buffers past the memory limit": {entry: "main.js", words: []string{"out of memory"}, content: files{
		"plugin.toml": "tiers.node.memory_mb = 64", "server/main.js": `exports.op = () => Buffer.alloc(200e6, 1).length;`,
	}},
	"ES modules under parity": {entry: "main.js", words: []string{"server/main.js:2: the hosted platform runs CommonJS", "server/main.js:2: the hosted platform imports only"},
		content: files{"plugin.toml": "host.parity = true", "server/main.js": "\nimport 'pkg';", "node_modules/pkg/index.js": ""}},

	"Python modules": {entry: "main.py", want: `[1,2,3,"mine","CET",20]`, content: files{
		"server/main.py": "import token, one, zoneinfo, datetime, concurrent.futures as cf\nfrom . import two\nfrom server.pkg.three import n\n" +
			"def op(i, ctx):\n  zone = datetime.datetime(2030, 1, 1, tzinfo=zoneinfo.ZoneInfo('Europe/Paris')).tzname()\n" +
			"  gets = cf.ThreadPoolExecutor(10).map(lambda n: ctx.records.put('global', 'notes', str(n), n)['version'], range(20))\n" +
			"  return [one.n, two.n, n, token.whose, zone, sum(gets)]",
		"server/one.py": "n = 1", "server/two.py": "\uFEFFn = 2\r\n", "server/pkg/three.py": "from ..one import n\nn += 2", "server/token.py": "whose = 'mine'",
		"server/unused.py": "does not parse",
	}},
	"a raise in a Python helper": {entry: "main.py",
		words: []string{"KeyError: 'k'\n    at server/lib/helper.py:2", `File "server/main.py", line 3`, `return {}["k"]`, "!harness", cleanTrace}, content: files{
			"server/main.py": "from lib import helper\nasync def op(i, ctx):\n  helper.fail()", "server/lib/helper.py": "def fail():\n  return {}[\"k\"]",
		}},
	"a missing Python package": {entry: "main.py", words: []string{"the package tierhost_absent is not installed", "pip install tierhost_absent`", "server/main.py:1"},
		content: files{"server/main.py": "import tierhost_absent"}},
	"a date in the result": {entry: "main.py", words: []string{"the result.a[0] is of type date"}, content: files{
		"server/main.py": "import datetime\ndef op(i, ctx): return {'a': [datetime.date.today()]}",
	}},
	"sys.exit": {entry: "main.py", words: []string{"SystemExit: 4"}, content: files{"server/main.py": "import sys\ndef op(i, ctx): sys.exit(4)"}},
}

func TestPrograms(t *testing.T) { runPrograms(t, programs, "") }

func runPrograms(t *testing.T, programs map[string]program, settings string) {
	for name, program := range programs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newProgram(t, program.entry, files{"plugin.toml": settings})
			f.write(program.content)
			run := f.open().call("op", "null")
			if program.want != "" {
				f.expectResult(run, program.want)
			} else {
				f.expectError(run, plugin.CodeUpstreamFailed, program.words...)
			}
			f.expectWords(run.Logs, program.logs...)
		})
	}
}

func TestNodePackagesReload(t *testing.T) {
	t.Parallel()
	f := newProgram(t, "main.js", files{"server/main.js": `exports.op = () => require("pkg");`}).open()
	f.expectError(f.call("op", "null"), plugin.CodeUpstreamFailed, "npm install pkg")
	f.write(files{"../pkg/package.json": "{}", "../pkg/index.js": "module.exports = 1", "node_modules/pkg": "-> ../../pkg"})
	f.expect("op", "null", "1")
	f.write(files{"../pkg/index.js": "module.exports = 2"})
	f.expect("op", "null", "2")
}

func (f *fixture) run(name string, args ...string) string {
	f.Helper()
	cmd := exec.Command(name, args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = f.dir, &stderr
	output, err := cmd.Output()
	if err != nil {
		f.Fatalf("%s %q: %v\n%s", name, args, err, &stderr)
	}
	return strings.TrimSpace(string(output))
}

func TestPythonPackagesReload(t *testing.T) {
	t.Parallel()
	f := newProgram(t, "main.py", files{"server/main.py": "def op(name, ctx): return __import__(name).value"}).open()
	f.expectError(f.call("op", `"pkg"`), plugin.CodeUpstreamFailed, "pip install pkg")
	f.run("python3", "-m", "venv", "--without-pip", ".venv")
	f.await("the .venv to be used", func() bool { return f.tier().Runtime == f.path(".venv/bin/python") })

	site, err := filepath.Rel(f.dir, f.run(f.path(".venv/bin/python"), "-c", "import site; print(site.getsitepackages()[0])"))
	f.check(err)
	f.write(files{site + "/pkg/__init__.py": "value = 1"})
	f.expect("op", `"pkg"`, "1")
	// Installs by reference: of a library, and of the app itself, which must not open the app's folder.
	f.write(files{site + "/editable.pth": filepath.Dir(f.dir) + "/lib\n" + f.dir, "../lib/linked.py": "value = 2", "secret.py": "value = 3"})
	f.expect("op", `"linked"`, "2")
	f.expectError(f.call("op", `"secret"`), plugin.CodeUpstreamFailed, "secret")
}

func TestAReadPathOutlivesItsSaves(t *testing.T) {
	sources := files{"main.js": `exports.op = (path) => require("fs").readFileSync(path, "utf8")`, "main.py": "def op(path, ctx): return open(path).read()"}
	eachLanguage(t, func(t *testing.T, language string) {
		entry := entries[language]
		f := newProgram(t, entry, files{"server/" + entry: sources[entry], "plugin.toml": "tiers." + language + ".read_paths = ['rates']"}).open()
		f.check(f.host.Wait(t.Context()))
		for _, text := range []string{"made", "replaced"} {
			f.write(files{"next": text})
			f.check(os.Rename(f.path("next"), f.path("rates")))
			f.expect("op", `"`+f.path("rates")+`"`, `"`+text+`"`)
		}
	})
}

func TestAThreadsHostCallDoesNotHoldUpTheResult(t *testing.T) {
	t.Parallel()
	f := newProgram(t, "main.py", files{"server/main.py": `
import threading, time, tierhost_harness.channel as channel
def op(i, ctx):
    threading.Thread(target=ctx.call, args=["meet"]).start()
    while not channel.turn.locked(): time.sleep(0.001)
    return 1`}).open()
	f.expect("op", "null", "1")
}

func TestShimsFirstOnPath(t *testing.T) {
	for language, name := range map[string]string{"node": "node", "python": "python3"} {
		f := newProbe(t, language, "")
		target, err := exec.LookPath(name)
		f.check(err)
		f.write(files{"../shims/" + name: fmt.Sprintf("#!/bin/sh\necho chatter\ntouch shim-ran\nPATH='%s' exec '%s' \"$@\"", os.Getenv("PATH"), target)})
		t.Setenv("PATH", f.path("../shims")+":"+os.Getenv("PATH"))
		f.open().expect("echo", "1", "1")
		if _, err := os.Stat(f.path("shim-ran")); err != nil || f.tier().Sandbox != "full" {
			t.Errorf("%+v, %v", f.tier(), err)
		}
	}
}

func TestNativeAddon(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("cc"); err != nil {
		tiertest.Missing(t, "a C compiler")
	}
	f := newProgram(t, "main.js", files{
		"server/main.js":               `exports.op = () => require("native").answer;`,
		"node_modules/native/index.js": `module.exports = require("./addon.node");`,
		"addon.c": `
			int napi_create_int32(void *env, int value, void **result);
			int napi_set_named_property(void *env, void *object, const char *name, void *value);
			void *napi_register_module_v1(void *env, void *exports) {
				void *value;
				napi_create_int32(env, 42, &value);
				napi_set_named_property(env, exports, "answer", value);
				return exports;
			}`,
	})
	f.run("sh", "-c", `cc -shared -fPIC $([ "$(uname)" = Darwin ] && echo -undefined dynamic_lookup) -o node_modules/native/addon.node addon.c`)
	f.open().expect("op", "null", "42")
}

// otherRuntime names a second version of a runtime. CI's Python has numpy.
func otherRuntime(t *testing.T, language string) string {
	variable := "TIERHOST_TEST_OTHER_" + strings.ToUpper(language)
	if os.Getenv(variable) == "" {
		tiertest.Missing(t, "another version of the runtime in "+variable)
	}
	return os.Getenv(variable)
}

func TestNumpy(t *testing.T) {
	t.Parallel()
	f := newProgram(t, "main.py", files{"server/main.py": "import numpy\ndef op(rows, ctx): return numpy.linalg.inv(rows).tolist()"})
	f.run(otherRuntime(t, "python"), "-m", "venv", "--without-pip", "--system-site-packages", ".venv")
	f.open().expect("op", "[[2,0],[0,4]]", "[[0.5,0.0],[0.0,0.25]]")
}

func TestCheck(t *testing.T) {
	t.Parallel()
	check := func(f *fixture, parity bool, want ...string) {
		t.Helper()
		report, err := hostsdk.Check(t.Context(), f.options, hostsdk.CheckOptions{Parity: parity})
		found := append(report.Problems, report.Warnings...)
		if err != nil || len(found) != len(want) {
			t.Fatalf("got %q, %v; want %q", found, err, want)
		}
		for i, problem := range found {
			if !strings.HasPrefix(problem.String(), want[i]) || problem.Fix == "" {
				t.Errorf("got %q; want %q, and a fix", problem, want[i])
			}
		}
		if _, err := os.Stat(f.path(".tierhost")); err == nil {
			t.Error("check made a data directory")
		}
	}
	f := newProbe(t, "node", "host.static_fallback = 'index.html'")
	f.write(files{".env": "MODE=test"})
	check(f, false, ".env: it is not read", `plugin.toml: host.static_fallback is "index.html", and static_dir has no such file`)
	f.write(files{"public/index.html": ""})
	f.check(os.Remove(f.path(".env")))
	check(f, false)
	f.write(files{
		"terminus.json": manifest("node", "main.js", `"echo": {"timeout_ms": "1", "timeout": 1},`+"\n"+`"gone": {}`),
		"plugin.toml":   "[tiers.pyhton]\npool = -1",
	})
	check(f, false, "plugin.toml:2: tiers.pyhton.pool is -1", "terminus.json:3: capabilities.server.ops.echo.timeout_ms has", `terminus.json:4: the op "gone"`,
		"terminus.json:3: unknown key", `plugin.toml:1: no tier named "pyhton" is installed; did you mean "python"?`)

	f = newProgram(t, "main.js", files{"server/main.js": "require('./a');\nrequire('./b');\nrequire('absent');", "server/a.js": "\n\n)"})
	check(f, false, "server/a.js:3: ", "server/main.js:2: there is no file", "server/main.js:3: the package absent")

	f = newProgram(t, "main.ts", files{
		"server/main.ts": "export const op = () => 1", "tsconfig.json": `{"extends": "./base.json"}`,
		"base.json": `{"compilerOptions": {"emitDecoratorMetadata": true}}`,
	})
	check(f, false, "tsconfig.json: emitDecoratorMetadata has no effect")

	f = newProgram(t, "main.py", files{"server/main.py": "import absent_a\ntry: import optional\nexcept ImportError: pass\ndef op(i, ctx):\n  import absent_b"})
	check(f, false, "server/main.py:1: the package absent_a", "server/main.py:5: the package absent_b")
	f.write(files{"server/main.py": "def op(i, ctx):\n  ctx.fetch(i)"})
	check(f, false)
	check(f, true, "server/main.py:2: the hosted platform gives Python ops no host calls", "terminus.json:4: the hosted platform has no ctx.call")
}
