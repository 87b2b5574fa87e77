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
		for i, c := range cases {
			b.write(files{fmt.Sprintf("tests/%02d.json", i): "{" + c[0] + "}"})
		}
		results, err := hostsdk.Test(t.Context(), b.options, hostsdk.TestOptions{})
		if err != nil || len(results) != 1+len(cases) {
			t.Fatal(results, err)
		}
		for i, c := range cases {
			if got := results[1+i].Failure; (got == "") != (c[1] == "") || !strings.Contains(got, c[1]) {
				t.Errorf("case %d gave %q; want %q", i, got, c[1])
			}
		}
	})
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
