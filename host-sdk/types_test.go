package hostsdk_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tierhost/tierhost/plugin/tiertest"
)

// serveAllowed starts a page that the app may fetch.
func (f *fixture) serveAllowed() string {
	url := f.serve(http.NotFoundHandler())
	f.write(files{"plugin.toml": fmt.Sprintf("fetch.allow = [%q]", strings.TrimPrefix(url, "http://"))})
	f.declare(`{"name": "get", "url": "` + url + `"}`)
	f.edit("terminus.json", `"calls":`, `"blobs": {}, "calls":`)
	return fmt.Sprintf("%q", url)
}

// The op prints what it really gets as TypeScript, which must have just the declared types.
func TestNodeTypesAreTrue(t *testing.T) {
	t.Parallel()
	tools, _ := filepath.Abs("../.ci/node_modules")
	tsc, err := exec.LookPath(tools + "/.bin/tsc")
	if err != nil {
		tiertest.Missing(t, "tsc; run `npm ci` in .ci")
	}
	types, err := os.ReadFile("../tiers/node/types/tierhost.d.ts")
	f := newProgram(t, "main.js", files{"tierhost.d.ts": string(types), "node_modules/@types": "-> " + tools + "/@types", "server/main.js": `
		exports.op = (url, ctx) => {
			if (ctx.trigger === "background") return;
			const is = (type, value) => console.log("{ const _: " + type + " = " + JSON.stringify(value) + " }");
			const hasKeys = (type, object) => is("Record<keyof " + type + ", 1>", Object.fromEntries(Object.keys(object).map((key) => [key, 1])));
			const answers = (part, name, ...args) => is("ReturnType<Context['" + part + "']['" + name + "']>", ctx[part][name](...args));
			console.log("import type { Caller, Context, Page } from './tierhost'; import * as tierhost from './tierhost';");
			hasKeys("typeof tierhost", require("tierhost"));
			hasKeys("Context", ctx);
			for (const [part, value] of Object.entries(ctx)) if (value && typeof value === "object") hasKeys("Context['" + part + "']", value);
			is("Caller", Object.fromEntries(Object.entries(ctx).filter(([key, value]) => typeof value === "string" || key === "cause")));
			answers("records", "get", "global", "notes", "a");
			answers("records", "put", "global", "notes", "a", 1);
			answers("records", "get", "global", "notes", "a");
			answers("records", "query", "global", "notes");
			answers("records", "delete", "global", "notes", "a");
			answers("capsule", "write", "a", "");
			answers("records", "count", "global", "notes");
			ctx.records.transaction((tx) => hasKeys("tierhost.Transaction", tx));
			answers("capsule", "list");
			answers("capsule", "delete", "a");
			answers("blobs", "put", "a");
			answers("blobs", "list");
			for (const name of ["info", "url", "delete"]) answers("blobs", name, ctx.blobs.put("a").id);
			answers("jobs", "cancel", ctx.jobs.start("op").id);
			answers("collect", "submit", "feedback", 1);
			answers("jobs", "start", "op");
			answers("jobs", "get", ctx.jobs.start("op").id);
			is("ReturnType<Context['emit']>", ctx.emit("event"));
			answers("egress", "invoke", "get");
			is("Page", ctx.fetch(url));
		};`})
	f.check(err)
	run := f.open().call("op", f.serveAllowed())
	f.expectResult(run, "null")
	f.write(files{"real.ts": run.Logs})
	f.run("sh", "-c", `"$0" --strict --noEmit --skipLibCheck --module preserve real.ts >&2`, tsc)
}

func TestPythonStubIsTrue(t *testing.T) {
	t.Parallel()
	stub, err := os.ReadFile("../tiers/python/types/tierhost.pyi")
	f := newProgram(t, "main.py", files{"server/stub.py": "from __future__ import annotations\n" + string(stub), "server/main.py": `
import inspect, typing, stub, tierhost

def public(names):
    return sorted(name for name in names if not name.startswith("_"))

def parameters(function):
    return [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]

def compare(real):
    declared = getattr(stub, type(real).__name__)
    assert public(dir(real)) == public([*dir(declared), *declared.__annotations__]), real
    for name, method in inspect.getmembers(declared, inspect.isfunction):
        assert parameters(method) == parameters(getattr(type(real), name)), name

def answers(method, *args):
    declared = typing.get_type_hints(getattr(getattr(stub, type(method.__self__).__name__), method.__name__))["return"]
    assert sorted(method(*args)) == sorted(declared.__annotations__), method

def op(url, ctx):
    if ctx.trigger == "background": return
    assert stub.__all__ == tierhost.__all__
    for real in ctx, ctx.records, ctx.capsule, ctx.blobs, ctx.collect, ctx.egress, ctx.jobs, ctx.models, ctx.operators, ctx.records.transaction(lambda tx: tx), tierhost.AppError(""), tierhost.HostError("", "", 0), tierhost.RetryableError(), tierhost.TerminalError():
        compare(real)
    answers(ctx.records.put, "global", "notes", "a", 1)
    answers(ctx.records.get, "global", "notes", "a")
    answers(ctx.records.query, "global", "notes")
    assert sorted(ctx.records.query("global", "notes")["documents"][0]) == sorted(stub._Document.__annotations__)
    answers(ctx.records.delete, "global", "notes", "a")
    answers(ctx.capsule.write, "a", "")
    answers(ctx.capsule.list)
    answers(ctx.capsule.delete, "a")
    answers(ctx.blobs.put, "a")
    answers(ctx.blobs.list)
    answers(ctx.blobs.info, ctx.blobs.put("a")["id"])
    answers(ctx.jobs.cancel, ctx.jobs.start("op")["id"])
    answers(ctx.collect.submit, "feedback", 1)
    answers(ctx.jobs.start, "op")
    answers(ctx.jobs.get, ctx.jobs.start("op")["id"])
    answers(ctx.emit, "event")
    answers(ctx.fetch, url)
    answers(ctx.egress.invoke, "get")
    return "true"
`})
	f.check(err)
	f.open().expect("op", f.serveAllowed(), `"true"`)
}
