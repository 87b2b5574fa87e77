package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/client"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/plugin/tiertest"
)

var binDir string

func TestMain(m *testing.M) { tiertest.Main(m, &binDir, "../../cmd/tierhost-tier-python") }

var appFiles = map[string]string{
	"plugin.toml": "limits.body_bytes = 1000",
	"terminus.json": `{"name": "test", "capabilities": {
		"collect": {"channels": {"feedback": {"kind": "documents"}}},
		"server": {"language": "python", "entrypoint": "server/main.py", "calls": ["block"],
			"records": {"scopes": ["global", "installation"], "collections": ["notes"]},
			"ops": {"echo": {}, "fail": {}, "block": {}, "store": {}, "wait": {"durable": true}}}}}`,
	"server/main.py": `
def echo(input, ctx):
    print("echoing")
    return input
def fail(input, ctx): raise ValueError("on purpose")
def block(input, ctx): ctx.call("block", None)
def store(input, ctx):
    ctx.capsule.write("a b/c", b"\0bytes")
    ctx.collect.submit("feedback", {"n": 1})
def wait(input, ctx): return ctx.wait_for_signal("go")`,
}

// A fixture is a real host, and a client of it.
type fixture struct {
	*testing.T
	client  *client.Client
	blocked chan context.Context // Receives the context of each "block" host call, which lasts until that ends.
}

// eachForm runs a test with a client in process, and with one that uses a URL with a prefix.
func eachForm(t *testing.T, test func(fixture)) {
	for _, form := range []string{"in process", "url"} {
		t.Run(form, func(t *testing.T) {
			t.Parallel()
			f := fixture{T: t, blocked: make(chan context.Context, 1)}
			host := f.openHost()
			f.client = host.Client()
			if form == "url" {
				server := httptest.NewServer(http.StripPrefix("/admin", host.Admin(hostsdk.AdminOptions{})))
				t.Cleanup(server.Close)
				f.client = client.New(client.Config{URL: server.URL + "/admin/", Token: host.Token()})
			}
			test(f)
		})
	}
}

func (f fixture) openHost() *hostsdk.Host {
	dir := f.TempDir()
	f.check(os.Mkdir(filepath.Join(dir, "server"), 0o700))
	for name, text := range appFiles {
		f.check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	block := func(ctx context.Context, _ hostsdk.Call) (any, error) {
		f.blocked <- ctx
		<-ctx.Done()
		return nil, ctx.Err()
	}
	host, err := hostsdk.Open(f.Context(), hostsdk.Options{
		AppDir: dir, PluginDirs: []string{binDir}, Calls: map[string]hostsdk.CallFunc{"block": block},
	})
	f.check(err)
	f.Cleanup(func() { f.check(host.Close(f.Context())) })
	f.check(host.Wait(f.Context()))
	return host
}

func (f fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// has returns a function that checks that a request succeeded, and that its answer's JSON has each word.
func (f fixture) has(words ...string) func(any, error) {
	return func(answer any, err error) {
		f.Helper()
		f.check(err)
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		f.check(encoder.Encode(answer))
		for _, word := range words {
			if !strings.Contains(text.String(), word) {
				f.Errorf("%s is not in %.1000s", word, &text)
			}
		}
	}
}

func (f fixture) expectCode(code plugin.Code, err error) {
	f.Helper()
	if err == nil || plugin.AsError(err).Code != code {
		f.Errorf("got %#v; want %s", plugin.AsError(err), code)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// awaitStatus follows the event stream until a run has the status.
func (f fixture) awaitStatus(id string, status api.Status) {
	f.Helper()
	for event, err := range f.client.Events(f.Context(), "") {
		f.check(err)
		var changed struct{ Runs []api.RunSummary }
		switch event.Name {
		case "snapshot":
			f.check(json.Unmarshal(event.Data, &changed))
		case "runs":
			f.check(json.Unmarshal(event.Data, &changed.Runs))
		}
		if slices.ContainsFunc(changed.Runs, func(run api.RunSummary) bool { return run.ID == id && run.Status == status }) {
			return
		}
	}
	f.Fatal("the stream ended")
}

const exactValue = `{"n":1234567824702058496123,"text":"<é>&"}`

func TestCalls(t *testing.T) {
	eachForm(t, func(f fixture) {
		c, ctx := f.client, f.Context()
		result, err := c.Call(ctx, api.CallRequest{Op: "echo", Input: []byte(exactValue), Member: "ann"})
		f.has(`"result":`+exactValue, `"logs":"echoing\n"`, `"status":"completed"`)(result, err)
		f.has(`"member":"ann"`, `"input":`+exactValue)(c.Run(ctx, result.ID))
		f.has(`"code":"upstream_failed"`, "on purpose")(c.Call(ctx, api.CallRequest{Op: "fail"}))
		f.has(result.ID, `"next_cursor":null`)(c.Runs(ctx, api.RunQuery{Op: "echo", Status: api.StatusCompleted}))
		f.has(`"next_cursor":"run_`)(c.Runs(ctx, api.RunQuery{Limit: new(1)}))
		f.expectCode(plugin.CodeBadRequest, errorOf(c.Runs(ctx, api.RunQuery{Limit: new(0)})))
		for _, id := range []string{"", "..", "a/b?c"} {
			f.expectCode(plugin.CodeNotFound, errorOf(c.Run(ctx, id)))
		}
		f.expectCode(plugin.CodeNotFound, errorOf(c.Call(ctx, api.CallRequest{Op: "absent"})))
		f.expectCode(plugin.CodeBadRequest, errorOf(c.Call(ctx, api.CallRequest{Op: "echo", Input: []byte("{")})))
		huge := fmt.Appendf(nil, "%q", strings.Repeat("x", 8<<20))
		f.expectCode(plugin.CodePayloadTooLarge, errorOf(c.Call(ctx, api.CallRequest{Op: "echo", Input: huge})))

		f.has(`"status":"completed"`)(c.Call(ctx, api.CallRequest{Op: "store"}))
		f.has(`{"member":"dev","path":"a b/c","size_bytes":6}`)(c.Files(ctx, ""))
		f.has(`"AGJ5dGVz"`)(c.File(ctx, "dev", "a b/c"))
		f.has(`"payload":{"n":1}`)(c.Submissions(ctx, "feedback", ""))
		f.expectCode(plugin.CodeBadRequest, errorOf(c.Submissions(ctx, "feedback", "junk")))
	})
}

func TestACancellableCallEndsWithItsContext(t *testing.T) {
	eachForm(t, func(f fixture) {
		ctx, cancel := context.WithCancel(f.Context())
		failure := make(chan error)
		go func() { failure <- errorOf(f.client.Call(ctx, api.CallRequest{Op: "block", Cancellable: true})) }()
		hostCall := <-f.blocked
		cancel()
		err := <-failure
		f.expectCode(plugin.CodeUnavailable, err)
		<-hostCall.Done()
		if !errors.Is(err, context.Canceled) || !errors.Is(hostCall.Err(), context.Canceled) {
			f.Errorf("the call ended with %v, and its host call with %v", err, hostCall.Err())
		}
	})
}

func TestBackgroundRuns(t *testing.T) {
	eachForm(t, func(f fixture) {
		c, ctx := f.client, f.Context()
		request := api.StartRequest{Op: "wait", IdempotencyKey: "once"}
		started, err := c.StartRun(ctx, request)
		f.check(err)
		f.has(started.ID)(c.StartRun(ctx, request))
		f.awaitStatus(started.ID, api.StatusWaiting)
		f.expectCode(plugin.CodeConflict, c.ResolveRun(ctx, started.ID, api.ResolveRequest{Outcome: "applied"}))
		f.check(c.SignalRun(ctx, started.ID, "go", api.SignalRequest{Payload: []byte(exactValue)}))
		f.awaitStatus(started.ID, api.StatusCompleted)
		f.has(`"result":` + exactValue)(c.Run(ctx, started.ID))
		f.expectCode(plugin.CodeConflict, c.CancelRun(ctx, started.ID))
		f.has(`{"approvals":[]}`)(c.Approvals(ctx))
		f.expectCode(plugin.CodeBadRequest, c.AnswerApproval(ctx, "apr_absent", api.AnswerRequest{Decision: "maybe"}))
		f.expectCode(plugin.CodeNotFound, c.AnswerApproval(ctx, "apr_absent", api.AnswerRequest{Decision: "deny"}))
	})
}

func TestRecords(t *testing.T) {
	eachForm(t, func(f fixture) {
		c, ctx := f.client, f.Context()
		notes := api.CollectionRef{Member: "ann", Collection: "notes"}
		put := api.PutRecordRequest{Data: []byte(exactValue), Version: new(int64(0))}
		f.has(`{"version":1}`)(c.PutRecord(ctx, notes, "a&b", put))
		f.expectCode(plugin.CodeVersionConflict, errorOf(c.PutRecord(ctx, notes, "a&b", put)))
		line := `{"scope":"installation","member":"ann","collection":"notes","id":"a&b","version":1,"data":` + exactValue + "}"
		f.has(line)(c.Record(ctx, notes, "a&b"))
		f.has(line)(c.Records(ctx, notes, api.RecordQuery{Where: []byte(`{"text": "<é>&"}`), Sort: "-n"}))
		f.has(`"records":[]`)(c.Records(ctx, notes, api.RecordQuery{Where: []byte(`{"text": 1}`)}))
		f.has(`"records":1`)(c.Collections(ctx))

		export, err := c.ExportRecords(ctx, api.CollectionRef{})
		f.check(err)
		defer export.Close()
		exported, err := io.ReadAll(export)
		if err != nil || string(exported) != line+"\n" {
			f.Errorf("exported %s, %v", exported, err)
		}
		f.check(c.DeleteRecord(ctx, notes, "a&b", api.DeleteRecordRequest{}))
		f.expectCode(plugin.CodeBadRequest, errorOf(c.ImportRecords(ctx, strings.NewReader(line+"\njunk"))))
		f.expectCode(plugin.CodeNotFound, errorOf(c.Record(ctx, notes, "a&b")))
		f.has(`{"imported":1}`)(c.ImportRecords(ctx, strings.NewReader(line)))
		f.has(line)(c.Record(ctx, notes, "a&b"))

		// An import whose source has stalled still ends with its context.
		stalled, source := io.Pipe()
		defer source.Close()
		importing, cancel := context.WithCancel(ctx)
		defer cancel()
		go func() {
			fmt.Fprintln(source, line)
			cancel()
		}()
		f.expectCode(plugin.CodeUnavailable, errorOf(c.ImportRecords(importing, stalled)))
	})
}

func TestTheAppAndItsHost(t *testing.T) {
	eachForm(t, func(f fixture) {
		c, ctx := f.client, f.Context()
		f.check(errors.Join(c.Health(ctx), c.Ready(ctx)))
		f.has(`"/api/runs/{id}"`)(c.Index(ctx))
		f.has(`"name":"wait"`, `"channels":["feedback"]`, `"problems":[]`)(c.App(ctx))
		f.has(`"state":"ready","generation":1`)(c.Tiers(ctx))
		f.has(`"state":"ready","generation":2`)(c.ReloadTiers(ctx))
		metrics, err := c.Metrics(ctx)
		f.has("tierhost_tier_ready")(string(metrics), err)
		f.has(`{"releases":[]}`)(c.Releases(ctx))
		f.expectCode(plugin.CodeBadRequest, errorOf(c.Rollback(ctx, api.RollbackRequest{To: new(int64(0))})))
		f.check(c.SetSecret(ctx, "KEY", api.SetSecretRequest{Value: "hunter2"}))
		f.expectCode(plugin.CodeBadRequest, c.SetSecret(ctx, "KEY", api.SetSecretRequest{Value: "hunter\xff"}))
		f.has(`{"secrets":["KEY"]}`)(c.Secrets(ctx))
		f.check(c.DeleteSecret(ctx, "KEY"))
		f.expectCode(plugin.CodeNotFound, c.DeleteSecret(ctx, "KEY"))
	})
}

func TestAnAnswerInProcessStreamsAndCanBeAborted(t *testing.T) {
	f := fixture{T: t}
	firstLineRead := make(chan struct{})
	c := client.InProcess(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "first")
		_ = http.NewResponseController(w).Flush()
		<-firstLineRead
		panic(http.ErrAbortHandler)
	}), "token")
	export, err := c.ExportRecords(t.Context(), api.CollectionRef{})
	f.check(err)
	defer export.Close()
	f.check(errorOf(io.ReadFull(export, make([]byte, len("first\n")))))
	close(firstLineRead)
	if _, err := io.ReadAll(export); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("an aborted export ended with %v", err)
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/elsewhere" {
			fmt.Fprint(w, "{}")
			return
		}
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	defer server.Close()
	fixture{T: t}.expectCode(plugin.CodeUnavailable, client.New(client.Config{URL: server.URL}).Health(t.Context()))
}
