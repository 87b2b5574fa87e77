package hostsdk_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/plugin"
)

const flowOps = `"flow": {"durable": true}, "plain": {}, "listener": {"triggers": [{"event": "ping"}]}`

// A bench is the app in testdata/flow, on a clock that the test advances.
type bench struct {
	*fixture
	admin string
	ahead atomic.Int64

	traceMu sync.Mutex
	traced  []string
}

func newBench(t *testing.T, language, ops string) *bench {
	b := &bench{fixture: newFromTestdata(t, "flow", language, ops)}
	// Ten seconds past a minute, so that a test has time before the next slot.
	b.ahead.Store(int64(time.Until(time.Date(2030, 1, 1, 0, 0, 10, 0, time.UTC))))
	b.options.Now = func() time.Time { return time.Now().Add(time.Duration(b.ahead.Load())) }
	b.options.Calls["added"] = func(_ context.Context, call hostsdk.Call) (any, error) {
		b.traceMu.Lock()
		defer b.traceMu.Unlock()
		b.traced = append(b.traced, call.RunID+strings.Trim(string(call.Args), `"`))
		return nil, nil
	}
	return b
}

func (b *bench) open() *bench {
	b.admin = b.serve(b.fixture.open().host.Admin(hostsdk.AdminOptions{}))
	return b
}

func (b *bench) advance(by time.Duration) { b.ahead.Add(int64(by)) }

// trace lists the attempts of a run, as name#attempt.
func (b *bench) trace(id string) string {
	b.traceMu.Lock()
	defer b.traceMu.Unlock()
	var own []string
	for _, line := range b.traced {
		if attempt, ok := strings.CutPrefix(line, id); ok {
			own = append(own, attempt)
		}
	}
	return strings.Join(own, ", ")
}

func (b *bench) api(method, path, body string) answer {
	b.Helper()
	return b.send(method, b.admin+"/api"+path, body, "Authorization: Bearer "+b.host.Token(), "Content-Type: application/json")
}

type storedRun struct {
	ID, Status, Logs, Problem string
	Input, Result, Calls      json.RawMessage
	Error                     plugin.Error
	Truncated                 []string
	WakeAt                    time.Time `json:"wake_at"`
	HeldSince                 time.Time `json:"held_since"`
}

func (b *bench) decode(got answer, status int) (run storedRun) {
	b.Helper()
	if got.status != status || json.Unmarshal([]byte(got.body), &run) != nil {
		b.Fatalf("got %d %.500s; want %d", got.status, got.body, status)
	}
	return run
}

func (b *bench) start(op, input string) string {
	b.Helper()
	return b.decode(b.api("POST", "/runs", fmt.Sprintf(`{"op": %q, "input": %s}`, op, input)), 202).ID
}

func (b *bench) flow(orders string) string { return b.start("flow", `{"do": [`+orders+`]}`) }

func (b *bench) show(id string) storedRun { return b.decode(b.api("GET", "/runs/"+id, ""), 200) }

func (b *bench) list(query string) []storedRun {
	var page struct{ Runs []storedRun }
	b.check(json.Unmarshal([]byte(b.api("GET", "/runs?"+query, "").body), &page))
	return page.Runs
}

var finished = []string{"completed", "failed", "timed_out", "cancelled", "interrupted"}

// reaches waits for a run to have a status, and fails if it finishes otherwise.
func (b *bench) reaches(id, status string) (run storedRun) {
	b.Helper()
	b.await("a run to be "+status, func() bool {
		run = b.show(id)
		return run.Status == status || slices.Contains(finished, run.Status)
	})
	if run.Status != status {
		b.Fatalf("the run is %s, not %s: %s, %+v", run.Status, status, run.Result, run.Error)
	}
	return run
}

// finish moves the clock to each moment that a run waits for, and returns how far that was in all.
func (b *bench) finish(id string) (run storedRun, waited time.Duration) {
	b.Helper()
	b.await("a run to finish", func() bool {
		if run = b.show(id); run.WakeAt.After(b.options.Now()) {
			jump := run.WakeAt.Sub(b.options.Now())
			b.advance(jump)
			waited += jump
		}
		return slices.Contains(finished, run.Status)
	})
	return run, waited
}

func (b *bench) expectRun(id, status, result, trace string, words ...string) (waited time.Duration) {
	b.Helper()
	run, waited := b.finish(id)
	if run.Status != status || string(run.Result) != result || trace != "*" && b.trace(id) != trace {
		b.Errorf("got %s %.500s after %q, with %+v\nwant %s %s after %q", run.Status, run.Result, b.trace(id), run.Error, status, result, trace)
	}
	b.expectWords(run.Error.Message, words...)
	return waited
}
