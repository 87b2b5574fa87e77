package hostsdk_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/plugin"
)

// A step is a host call of the probe's op "calls", and its answer.
type step struct{ call, want string }

func (f *fixture) steps(member string, steps ...step) {
	f.Helper()
	var calls, want []string
	for _, s := range steps {
		calls, want = append(calls, "["+s.call+"]"), append(want, s.want)
	}
	run := f.callAs(member, "calls", "["+strings.Join(calls, ",")+"]")
	run.Result = regexp.MustCompile(`sub_\w+`).ReplaceAll(run.Result, []byte("ID"))
	f.expectResult(run, "["+strings.Join(want, ",")+"]")
}

const absent = `{"doc":null,"found":false,"version":0}`

func TestRecords(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language string) {
		f := newProbe(t, language, "").open()
		f.steps("ann",
			step{`"records.get","global","notes","a"`, absent},
			step{`"records.put","global"," notes\t"," a ",{"z":1,"__proto__":{"b":2},"é":[]},{"version":0}`, `{"version":1}`},
			step{`"records.get","global","notes","a"`, `{"doc":{"__proto__":{"b":2},"z":1,"é":[]},"found":true,"version":1}`},
			step{`"records.put","global","notes","a",0,{"version":0}`, `"version_conflict"`},
			step{`"records.put","global","notes","a",0,{"version":-1}`, `"version_conflict"`},
			step{`"records.put","global","notes","a",0,{"version":1e30}`, `"version_conflict"`},
			step{`"records.put","global","notes","a",0,{"version":1.5}`, `"bad_request"`},
			step{`"records.put","global","notes","a",false,{"version":1.0}`, `{"version":2}`},
			step{`"records.put","global","notes","a","",{"version":null}`, `{"version":3}`},
			step{`"records.put","global","notes","a","\u0000"`, `"bad_request"`},
			step{`"records.put","global","notes","a",["\ud800"]`, `"bad_request"`},
			step{`"records.put","installation","notes","b",{"n":2,"tags":["x","y"]}`, `{"version":1}`},
			step{`"records.put","installation","notes","c",{"n":1,"tags":["y"]}`, `{"version":1}`},
			step{`"records.query","installation","notes",{"where":{"tags":["y"]},"sort":"n","limit":1}`,
				`{"documents":[{"data":{"n":1,"tags":["y"]},"doc":"c","version":1}],"next_cursor":"eyJzIjoibiIsImsiOiIxIiwiZCI6ImMifQ"}`},
			step{`"records.query","installation","notes",{"sort":"n","after":"eyJzIjoibiIsImsiOiIxIiwiZCI6ImMifQ"}`,
				`{"documents":[{"data":{"n":2,"tags":["x","y"]},"doc":"b","version":1}],"next_cursor":null}`},
			step{`"records.query","installation","notes",{"limit":101}`, `"bad_request"`},
			step{`"records.delete","installation","notes","c",{"version":2}`, `"version_conflict"`},
			step{`"records.delete","installation","notes","c"`, `{"deleted":true}`},
			step{`"records.delete","installation","notes","c",{"version":0}`, `{"deleted":false}`},
		)
		f.steps("bob",
			step{`"records.get","global","notes","a"`, `{"doc":"","found":true,"version":3}`},
			step{`"records.get","global","tasks","a"`, absent},
			step{`"records.get","installation","notes","b"`, absent},
			// The checks come in this order.
			step{`"records.put"," global","secrets","",null`, `"bad_request"`},
			step{`"records.put","global"," ","a",1`, `"bad_request"`},
			step{`"records.put","global","secrets",7,null`, `"forbidden"`},
			step{`"records.put","global","notes",7,1,{"version":9}`, `"bad_request"`},
			step{`"records.put","global","notes","a",null,{"version":9}`, `"bad_request"`},
		)

		f.write(files{"terminus.json": strings.Replace(manifest(language, entries[language], probeOps), `"global", `, "", 1)})
		f.steps("ann", step{`"records.get","global","notes","a"`, `"forbidden"`})
	})
}

func TestAMisspeltOptionIsNoBlindWrite(t *testing.T) {
	t.Parallel()
	newProbe(t, "node", "").open().steps("ann",
		step{`"records.put","global","notes","a",1,{"versions":5}`, `"bad_request"`},
		step{`"records.put","global","notes","a",1,5`, `"bad_request"`},
		step{`"records.get","global","notes","a"`, absent})
}

func TestCapsuleAndCollect(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language string) {
		f := newProbe(t, language, "").open()
		steps := []step{
			{`"capsule.write"," a/é.txt ","é😀"`, `{"path":"a/é.txt","size_bytes":6}`},
			{`"capsule.read","a/é.txt"`, `"é😀"`},
			{`"capsule.write","empty",""`, `{"path":"empty","size_bytes":0}`},
			{`"capsule.read","empty"`, `""`},
			{`"capsule.read",` + text(514), `"not_found"`},
			{`"capsule.write","a",7`, `"bad_request"`},
			{`"collect.submit"," feedback ",null`, `{"delivered":true,"id":"ID"}`},
			{`"collect.submit"," ",1`, `"bad_request"`},
			{`"collect.submit","Feedback",1`, `"forbidden"`},
		}
		for _, path := range []string{`""`, `"/a"`, `"a/"`, `"a//b"`, `"./a"`, `"a/../b"`, `"a\\b"`, `"a\u0001b"`, `"a\u007fb"`, text(515)} {
			steps = append(steps, step{`"capsule.write",` + path + `,""`, `"bad_request"`}, step{`"capsule.read",` + path, `"bad_request"`})
		}
		f.steps("ann", steps...)
		f.steps("bob", step{`"capsule.read","a/é.txt"`, `"not_found"`})
		f.expect("raw-file", `[0,10,128,255]`, `[0,10,128,255]`)

		f.write(files{"terminus.json": strings.Replace(manifest(language, entries[language], probeOps), `"documents"`, `"counters"`, 1)})
		f.steps("ann", step{`"collect.submit","feedback",1`, `"forbidden"`})
	})
}

func TestEightCallersLoseNoUpdate(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language string) {
		f := newProbe(t, language, "").open()
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() {
				f.expect("add", "15", "null")
				f.expect("add", "10", "null")
			})
		}
		callers.Wait()
		f.steps("dev", step{`"records.get","global","notes","counter"`, `{"doc":200,"found":true,"version":200}`})
	})
}

func TestValuesAndOutput(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language string) {
		f := newProbe(t, language, fmt.Sprintf("tiers.%s.env.LANG = 'C'", language)).open()
		f.expect("repeat", "5000000", text(5_000_002))
		f.expect("repeat", "0", `""`)
		f.expect("echo", `{"😀": "日本語", "～": "<&>\u2028\ud800", "b": {"z": 0, "a": 0}}`, "{\"b\":{\"a\":0,\"z\":0},\"～\":\"<&>\u2028\\ud800\",\"😀\":\"日本語\"}")
		if run := f.call("print", `"日本語 😀"`); string(run.Result) != "null" || run.Logs != "日本語 😀" {
			t.Errorf("got %s, %v and the logs %q", run.Result, run.Err, run.Logs)
		}
		run := f.callAs("ann@a.b", "whoami", "null")
		f.expectResult(run, `["ann@a.b","dev-ann@a.b","sync","call","`+run.ID+`"]`)

		for op, code := range map[string]plugin.Code{"spin": plugin.CodeDeadlineExceeded, "crash": plugin.CodeUpstreamFailed} {
			run := f.call(op, "null")
			f.expectError(run, code)
			f.expectWords(run.Logs, "last words")
		}
	})
}

func TestPythonKeepsLargeIntegers(t *testing.T) {
	t.Parallel()
	f := newProbe(t, "python", "").open()
	f.expect("echo", "[1234567824702058496,1.0]", "[1234567824702058496,1.0]")
	f.steps("dev",
		step{`"records.put","global","notes","a",1234567824702058497`, `{"version":1}`},
		step{`"records.get","global","notes","a"`, `{"doc":1234567824702058497,"found":true,"version":1}`})
}

func TestSchemas(t *testing.T) {
	t.Parallel()
	f := newProbe(t, "python", "")
	f.write(files{"terminus.json": manifest("python", "main.py", `"echo": {
		"input_schema": {"properties": {"tags": {"items": {"$ref": "#/$defs/tag"}}}, "$defs": {"tag": {"type": "string"}}},
		"output_schema": {"properties": {"n": {"maximum": 9007199254740992}}}}`)})
	f.open().expect("echo", `{"n":9007199254740992,"tags":["a"]}`, `{"n":9007199254740992,"tags":["a"]}`)
	f.expectError(f.call("echo", `{"tags":["a",2]}`), plugin.CodeBadRequest, "input/tags/1", "string")
	f.expectError(f.call("echo", `{"n":9007199254740993}`), plugin.CodeUpstreamFailed, "result/n")
}

func TestAddedCalls(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language string) {
		f := newProbe(t, language, "")
		f.options.Calls["ungranted"] = f.meet
		f.options.Calls["added"] = func(_ context.Context, call hostsdk.Call) (any, error) {
			switch string(call.Args) {
			case `"panic"`:
				panic("on purpose")
			case `"fail"`:
				return nil, errors.New("on purpose")
			case `"refuse"`:
				return nil, fmt.Errorf("wrapped: %w", plugin.Errorf(plugin.CodeConflict, "on purpose"))
			}
			return map[string]any{"member": call.Member, "op": call.Op, "args": call.Args}, nil
		}
		f.open().steps("ann",
			step{`"call","added",{"b":"<","a":1}`, `{"args":{"a":1,"b":"<"},"member":"ann","op":"calls"}`},
			step{`"call","added"`, `{"args":null,"member":"ann","op":"calls"}`},
			step{`"call","added","panic"`, `"internal_error"`},
			step{`"call","added","fail"`, `"internal_error"`},
			step{`"call","added","refuse"`, `"conflict"`},
			step{`"call","ungranted"`, `"forbidden"`},
			step{`"call","unknown"`, `"not_found"`})
	})
}

func TestParity(t *testing.T) {
	t.Parallel()
	const settings = "host.parity = true"
	python := newProbe(t, "python", settings).open()
	python.expect("echo", "1", "1")
	python.steps("dev", step{`"records.get","global","notes","a"`, `"forbidden"`}, step{`"fetch",""`, `"forbidden"`})

	node := newProbe(t, "node", settings).open()
	const envelope = len(`{"collection":"notes","data":,"id":"a","scope":"global"}`)
	node.steps("dev",
		step{`"records.put","global","notes","a",` + text(266_240-envelope), `{"version":1}`},
		step{`"records.put","global","notes","a",` + text(266_241-envelope), `"internal_error"`},
		step{`"call","meet"`, `"forbidden"`})
	node.write(files{"terminus.json": manifest("node", "main.js", `"echo": {"durable": true}`)})
	node.expectError(node.call("echo", "1"), plugin.CodeForbidden)
}
