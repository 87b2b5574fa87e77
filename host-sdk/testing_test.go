package hostsdk_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/plugin"
)

func TestCases(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language string) {
		b := newBench(t, language, flowOps)
		b.declare(`{"name": "ask", "method": "POST", "url": "https://example.com/", "headers": {"X-Key": "{secret.KEY}"}, "body": "{cents}", "approval": true},
			{"name": "pay", "method": "POST", "url": "https://example.com/", "body": "{cents}"}`)
		flow := func(orders, more string) string {
			return `"calls": [{"op": "flow", "input": {"do": [` + orders + `]}` + more + `}]`
		}
		plain := func(call, more string) string {
			return `"calls": [{"op": "plain", "input": {"calls": [` + call + `]}` + more + `}]`
		}
		answer := func(status int, body string) string {
			return fmt.Sprintf(`{"status": %d, "body": %q, "body_b64": null, "content_type": "$any", "headers": "$any", "truncated": false}`, status, body)
		}
		const put = `["records.put", "installation", "notes", "a", {"n": 1}]`
		cases := [][2]string{
			{flow(`{"sleep": "52w"}, {"step": "s", "fails": 2, "retry": {"base": "1h"}}, {"wait": "go"}, {"wait": "late", "timeout": "1d"}, {"wait": "late"}`,
				`, "signals": [{"name": "go", "payload": 1}, {"name": "late", "wait": 2}], "result": [null, "s", 1.0, null, {}]`), ""},
			{`"egress": [{"template": "ask", "params": {"cents": 5}, "response": {"status": 429}}, {"template": "ask", "response": {"body": {"id": 1}}}],` +
				flow(pay("ask", `, "fails": 1`), `, "approvals": ["approve"], "result": [[`+answer(200, `{"id":1}`)+`]]`), ""},
			{flow(pay("ask", ""), `, "error": {"message": "not approved (expired)"}`), ""},
			{`"egress": [{"template": "pay", "breaks": true}],` + flow(pay("pay", ""), `, "status": "needs_review"`), ""},
			{`"fetch": [{"url": "https://example.com/a b", "response": {"status": 404}}],` + plain(`["fetch", "https://example.com/a b"]`, ""), ""},
			{plain(`["emit", "ping", {"calls": [`+put+`]}]`, `, "member": "ada"`) + `, "records_after": [{"collection": "notes", "member": "ada", "id": "$any", "data": {"n": 1}}, {"collection": "notes", "id": "a"}]`, ""},

			{plain(put, "") + `, "records_after": [{"collection": "notes", "member": "dev", "id": "a", "data": {"n": 2}}]`, "-  \"n\": 2\n+  \"n\": 1"},
			{flow(`{"step": "s", "catch": true, "calls": [["fetch", "https://example.com/"]]}`, ""), `no answer under "fetch" for https://example.com/`},
			{`"egress": [{"template": "pay"}],` + plain("", ""), "the answer for pay was never asked for"},
			{flow(`{"wait": "never"}`, ""), "expected it to complete, but it is waiting"},
			{flow(`{"throw": "oops"}`, `, "error": {"code": "bad_request"}`), "expected the error bad_request"},
			{plain("", `, "signals": [{"name": "go"}]`), "not durable"},
			{"\n" + plain("", `, "resutl": 1`), `.json:2: unknown key "resutl"; did you mean "result"?`},
			{"// A comment.\n" + `"calls": {},`, ".json:2: calls has the wrong type; give a list"},
			{`"records": [{"collection": "nots", "id": "a", "data": 1}],` + plain("", ""), `records[0]: the collection "nots"`},
			{plain(`["emit", "ping", {"calls": [["capsule.read", "absent"]]}]`, ""), "a run of listener that it started is failed"},
			{plain(`["emit", "ping", {"calls": [["capsule.read", "absent"]]}]`, `, "others_may_fail": true`), ""},
			{plain("", "") + `, "records_after": [{"collection": "nots", "id": "a"}]`, `records_after[0]: the collection "nots"`},
			{plain("", `, "result": 2, "result": "$any"`), `"result" is given twice`},
			{flow("", `, "signals": [{"name": "typo"}]`), `never waited for the signal "typo"`},
			{`"calls": [{"op": "plian", "error": {}}]`, `did you mean "plain"?`},
			{flow(`{"step": "a", "undo": {"fails": 9}}, {"throw": "oops"}`, `, "error": {"message": "oops"}`), "expected every undo to work"},
			{flow(`{"step": "a", "undo": {"fails": 9}}, {"throw": "oops"}`, `, "error": {"message": "undo of"}`), ""},
			{"", "it makes no call"},
		}
		b.expectCases(cases)
	})
}

// expectCases runs cases, each given as its members and a part of its failure.
func (f *fixture) expectCases(cases [][2]string) {
	f.Helper()
	for i, c := range cases {
		f.write(files{fmt.Sprintf("tests/%02d.json", i): "{" + c[0] + "}"})
	}
	results, err := hostsdk.Test(f.Context(), f.options, hostsdk.TestOptions{})
	if err != nil || len(results) != 1+len(cases) {
		f.Fatal(results, err)
	}
	for i, c := range cases {
		if got := results[1+i].Failure; (got == "") != (c[1] == "") || !strings.Contains(got, c[1]) {
			f.Errorf("case %d gave %q; want %q", i, got, c[1])
		}
	}
}

func TestCasesScriptModels(t *testing.T) {
	t.Parallel()
	m := newModelled(t, "python", "anthropic-messages", "")
	results, err := hostsdk.Test(t.Context(), m.options, hostsdk.TestOptions{Smoke: true})
	m.check(err)
	passed := ""
	for _, result := range results {
		passed += fmt.Sprintf("%s %q; ", result.Name, result.Failure)
	}
	m.expectWords(passed, `smoke: asks ""`, `smoke: operate ""`, `smoke: steps ""`)

	const operate, finish = `"calls": [{"op": "operate", "input": {"name": "clerk"}`, `{"output": {"done": true}}`
	const label = `{"tool_calls": [{"name": "add_label", "arguments": {"n": 1}}, {"name": "save", "arguments": "{\"note\": "}]}`
	const asks = `"calls": [{"op": "asks", "input": {"questions": [["A?", {"timeout": "1h"}], ["B?", {"schema": {"type": "integer"}}]]}`
	m.expectCases([][2]string{
		{`"egress": [{"template": "add.label", "params": {"n": 1}}], "models": [` + label + `, {"expect": "not JSON", "output": {"done": true}}],` +
			operate + `, "approvals": ["approve"], "result": {"done": true}}]`, ""},
		{`"models": [{"text": "x", "usage": {"input_tokens": 501}}],` + operate + `, "error": {"code": "budget_exceeded"}}]`, ""},
		{`"models": [{"text": "No.", "stop_reason": "refusal"}],` + operate + `, "error": {"message": "refused"}}]`, ""},
		{`"models": [{"error": "down"}, {"expect": "Be brief", "output": {"done": true}}],` + operate + `}]`, ""},
		{`"models": [{"model": "flux"}], "calls": [{"op": "steps", "input": {"method": "image", "name": "flux", "options": {"prompt": "x"}}, "result": ["flux.png"]}]`, ""},
		{asks + `, "answers": [null, 2], "result": [null, 2]}]`, ""},

		{operate + `}]`, `no turn left under "models" for the model "smart"`},
		{`"models": [` + finish + `, {"text": "more"}],` + operate + `}]`, "no model was asked for this turn"},
		{`"models": [{"expect": "issue"}],` + operate + `}]`, `expects "issue", but the model was told: File it.`},
		{`"models": [{"model": "smarts"}],` + operate + `}]`, `there is no model "smarts"`},
		{asks + `}]`, `It has asked "B?"`},
		{`"models": [{"txt": "x"}],` + operate + `}]`, `did you mean "text"?`},
		{asks + `, "answers": [1, "two"]}]`, "want integer"},
		{asks + `, "answers": [1, 2, 3]}]`, "fewer questions"},
	})
	m.asked(0)
}

func TestADurableRunReplays(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language string) {
		o := newOutside(t, language, templates)
		o.will(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("X-Key")) })
		id := o.flow(`{"step": "a", "fails": 1, "retry": {"base": 1}, "calls": [["emit", "ping"], ["records.put", "global", "notes", "a", 1]], "undo": {"fails": 0}},` +
			pay("ask", "") + `, {"wait": "go", "timeout": 1}, {"wait": "go"}, {"throw": "late"}`)
		o.decide(o.approval(id), "approve")
		o.await("the second wait", func() bool { return strings.Contains(o.api("GET", "/runs/"+id, "").body, `"occurrence":2`) })
		record := func() json.RawMessage { return json.RawMessage(o.api("GET", "/runs/"+id, "").body) }
		if _, err := hostsdk.Replay(t.Context(), o.options, record()); plugin.AsError(err).Code != plugin.CodeConflict {
			t.Errorf("replaying an unfinished run gave %v", err)
		}
		o.api("POST", "/runs/"+id+"/signals/go", `{"payload": 7}`)
		o.expectRun(id, "failed", "null", "*", "late")
		trace := o.trace(id)

		replayed, err := hostsdk.Replay(t.Context(), o.options, record())
		if err != nil || replayed.Difference != "" || o.trace(id) != trace {
			t.Fatalf("got %v, %s, after %s", err, replayed.Difference, o.trace(id))
		}
		o.expectSent(1)
		o.expectWords(o.api("GET", "/record?collection=notes&id=a", "").body, `"version":2`)
		o.expectWords(string(replayed.Recorded), "[masked:API_KEY]", "!0123456789", `"step": "undo a"`, `"wait": 2`)
		o.write(files{"tests/saved.json": string(replayed.Recorded), "tests/edited.json": strings.Replace(string(replayed.Recorded), `"undo": {`, `"redo": {`, 1)})
		id = o.flow(pay("ask", ""))
		o.decide(o.approval(id), "deny")
		o.reaches(id, "failed")
		if denied, err := hostsdk.Replay(t.Context(), o.options, record()); err != nil || denied.Difference != "" {
			t.Errorf("a denial replays as %v, %s", err, denied.Difference)
		}
		results, err := hostsdk.Test(t.Context(), o.options, hostsdk.TestOptions{})
		if err != nil || !strings.Contains(results[1].Failure, `no longer makes host call 9 in the step "undo a"`) || results[2].Failure != "" {
			t.Errorf("got %+v, %v", results, err)
		}
	})
}

func (f *fixture) failures(options hostsdk.TestOptions) map[string]string {
	results, err := hostsdk.Test(f.Context(), f.options, options)
	f.check(err)
	failures := map[string]string{}
	for _, result := range results {
		failures[result.Name] = result.Failure
	}
	return failures
}

func TestCasesNameValuesAndMatchInPart(t *testing.T) {
	t.Parallel()
	s := newShop(t, "python")
	s.write(files{"tests/data/photo.png": pngStart})
	const made = `{"op": "run", "as": "made", "input": [["blobs.put", "hello", {"name": "a/b"}], ["member"]]`
	cases := [][2]string{
		{`"calls": [` + made + `}, {"op": "run", "input": [["blobs.get", {"$from": "made/0/id"}], ["member"]], "result": ["hello", {"$from": "made/1"}]}]`, ""},
		{`"blobs": [{"as": "p", "file": "tests/data/photo.png", "member": "ada"}], "records": [{"collection": "notes", "id": "a", "data": {"$from": "p/id"}}],
			"calls": [{"op": "run", "input": [["expect", "a", {"$from": "p/id"}], ["blobs.info", {"$from": "p/id"}]],
				"result": [null, {"$contains": {"content_type": "image/png", "member": "ada", "name": {"$contains": "photo"}}}]}]`, ""},
		{`"calls": [` + made + `, "result": {"$contains": [["dev-dev"], {"size_bytes": 5.0, "id": "$any"}]}}]`, ""},
		{`"calls": [{"op": "run", "input": [["app error", "no", "No", {"data": [1]}]], "error": {"code": "no", "status": 400, "data": [1]}}]`, ""},

		{`"calls": [` + made + `, "result": {"$contains": {"name": "a"}}}]`, "the result differs"},
		{`"calls": [` + made + `, "result": [{"$contains": {"absent": "$any"}}, "$any"]}]`, "the result differs"},
		{`"calls": [` + made + `}, {"op": "run", "input": {"$from": "mdae/0"}}]`, `did you mean "made"`},
		{`"calls": [` + made + `}, {"op": "run", "input": {"$from": "made/id"}}]`, "nothing at that pointer"},
		{`"calls": [{"op": "run", "input": {"$from": "made/id"}}]`, `give an earlier call "as": "made"`},
		{`"calls": [{"op": "run", "input": [["app error", "no"]], "error": {"status": 409}}]`, "status to be 409"},
		{`"calls": [{"op": "run", "input": [["app error", "no"]], "error": {"data": 1}}]`, "data differs"},
		{`"blobs": [{"file": "../outside"}], "calls": [{"op": "run"}]`, "by its path in the app"},
	}
	for i, c := range cases {
		s.write(files{fmt.Sprintf("tests/%d.json", i): "{" + c[0] + "}"})
	}
	failures := s.failures(hostsdk.TestOptions{})
	for i, c := range cases {
		if got, ran := failures[fmt.Sprintf("tests/%d.json", i)]; !ran || (got == "") != (c[1] == "") || !strings.Contains(got, c[1]) {
			t.Errorf("%s: got %q; want %q", c[0], got, c[1])
		}
	}
}

func TestSmoke(t *testing.T) {
	t.Parallel()
	const input = `"input_schema": {"required": ["n"], "properties": {"n": {"type": "integer", "minimum": 3}}}`
	want := map[string]string{
		"fine": "", "refuses": "", "sampled": "", "waits": "", "crashes": `with the input {"n":3}, it is failed`, "misfits": "does not fit its schema",
		"unsampled": "made-up answer for https://example.com/b", "starts": "a run of crashes that it started", "impossible": `give the schema "examples"`,
	}
	f := newApp(t, files{
		"terminus.json": manifest("node", "main.js", strings.ReplaceAll(`"fine": {IN}, "refuses": {IN}, "crashes": {IN}, "sampled": {IN}, "unsampled": {IN}, "starts": {IN},
			"misfits": {IN, "output_schema": {"type": "string"}}, "impossible": {"input_schema": {"type": "integer", "not": {"const": 1}}},
			"waits": {IN, "durable": true, "signals": {"go": {"required": ["to"]}}}, "covered": {IN}, "schemaless": {}`, "IN", input)),
		"server/main.js": `exports.fine = exports.misfits = exports.impossible = exports.covered = exports.schemaless = ({ n }) => n;
			exports.refuses = () => { throw new (require("tierhost").AppError)("no") };
			exports.crashes = () => null.x;
			exports.starts = (input, ctx) => ctx.jobs.start("crashes", input);
			exports.sampled = (_, ctx) => JSON.parse(ctx.egress.invoke("a").body).user.name;
			exports.unsampled = (_, ctx) => JSON.parse(ctx.egress.invoke("b").body).user.name;
			exports.waits = async (_, ctx) => (await ctx.waitForSignal("go", { timeout: 1 })).to.length;`,
		"tests/covered.json": `{"calls": [{"op": "covered", "input": {"n": 3}}]}`,
	})
	f.declare(`{"name": "a", "url": "https://example.com/a", "sample": {"body": {"user": {}}}}, {"name": "b", "url": "https://example.com/b"}`)
	failures := f.failures(hostsdk.TestOptions{Smoke: true})
	for op, words := range want {
		if got, ran := failures["smoke: "+op]; !ran || (got == "") != (words == "") || !strings.Contains(got, words) {
			t.Errorf("%s: got %q; want %q", op, got, words)
		}
	}
	if len(failures) != len(want)+2 {
		t.Errorf("it ran %q", failures)
	}
}
