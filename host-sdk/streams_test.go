package hostsdk_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/plugin"
)

// Each program opens a stream for each element of its input, and then reads them from the last to the first.
var streamReaders = map[string]string{
	"node": `
exports.plain = async (input, ctx) => {
  const results = [];
  for (const stream of input.map((args) => ctx.stream("added", args)).reverse()) {
    const pieces = [];
    for await (const piece of stream) pieces.push(piece);
    results.push([pieces.length, pieces.at(-1) ?? null, await stream.result]);
  }
  return results;
};
exports.flow = (input, ctx) => ctx.step("read", () => exports.plain(input, ctx));`,
	"python": `
def plain(input, ctx):
    results = []
    for stream in reversed([ctx.stream("added", args) for args in input]):
        pieces = list(stream)
        results.append([len(pieces), pieces[-1] if pieces else None, stream.result()])
    return results
def flow(input, ctx): return ctx.step("read", lambda: plain(input, ctx))`,
}

// newStreamBench answers "added" with as many pieces as its arguments say, once before has returned.
func newStreamBench(t *testing.T, language, settings string, before func(context.Context) error) *bench {
	b := newBench(t, language, `"plain": {}, "flow": {"durable": true}`)
	b.write(files{"server/" + entries[language]: streamReaders[language], "plugin.toml": settings})
	b.options.Calls["added"] = func(ctx context.Context, call hostsdk.Call) (any, error) {
		var count int
		err := json.Unmarshal(call.Args, &count)
		if err == nil {
			err = before(ctx)
		}
		for i := 1; i <= count && err == nil; i++ {
			err = call.Send(i)
		}
		return "done", err
	}
	return b.open()
}

func (b *bench) expectReplay(id string) hostsdk.Replayed {
	b.Helper()
	replayed, err := hostsdk.Replay(b.Context(), b.options, json.RawMessage(b.api("GET", "/runs/"+id, "").body))
	if err != nil || replayed.Difference != "" {
		b.Errorf("the replay gave %v, %.1000s", err, replayed.Difference)
	}
	return replayed
}

func TestCallsRunSideBySideAndStream(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language string) {
		var arrived sync.WaitGroup
		b := newStreamBench(t, language, "", func(context.Context) error {
			arrived.Done()
			arrived.Wait() // No call is answered until all three have arrived.
			return nil
		})
		const input, want = "[0,2,3]", `[[3,3,"done"],[2,2,"done"],[0,null,"done"]]`
		arrived.Add(3)
		run := b.call("plain", input)
		b.expectResult(run, want)
		b.expectWords(string(b.expectReplay(run.ID).Recorded), `"pieces": [`, `"concurrent": true`)

		arrived.Add(3)
		id := b.start("flow", input)
		b.expectRun(id, "completed", want, "")
		b.expectReplay(id)
	})
}

func TestUnreadStreamsHoldUpNoOther(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language string) {
		// There are more streams than run at once, and each has more pieces than its buffer holds.
		b := newStreamBench(t, language, "limits.sync_op_timeout_ms = 60000", func(context.Context) error { return nil })
		b.expect("plain", "["+strings.Repeat("100,", 39)+"100]", "["+strings.Repeat(`[100,100,"done"],`, 39)+`[100,100,"done"]]`)
	})
}

func TestASilentStreamTimesOut(t *testing.T) {
	t.Parallel()
	b := newStreamBench(t, "node", "limits.host_call_timeout_ms = 50", func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	})
	b.expectError(b.call("plain", "[1]"), plugin.CodeUpstreamFailed, "deadline_exceeded", "host_call_timeout_ms")
}

func TestEqualWritesSideBySideAreTwoWrites(t *testing.T) {
	t.Parallel()
	o := newOutside(t, "python", templates)
	o.write(files{"server/main.py": `
from concurrent.futures import ThreadPoolExecutor
def flow(input, ctx):
    def pay(_): return ctx.egress.invoke("pay", {"cents": 5})["status"]
    def both():
        statuses = list(ThreadPoolExecutor(2).map(pay, range(2)))
        if ctx.current_step["attempt"] == 1: raise Exception("again")
        return statuses
    return ctx.step("pay", both, retry={"base": 1})`})
	var arrived sync.WaitGroup
	arrived.Add(2)
	meet := func(http.ResponseWriter, *http.Request) {
		arrived.Done()
		arrived.Wait()
	}
	o.will(meet, meet)
	o.expectRun(o.flow(""), "completed", "[200,200]", "")
	o.expectSent(2)
}

func TestARecordWithLargeValuesReplays(t *testing.T) {
	t.Parallel()
	b := newBench(t, "python", flowOps).open()
	run := b.call("plain", `{"calls": [["records.put","global","notes","a",`+text(300_000)+`], ["records.get","global","notes","a"]]}`)
	b.expectReplay(run.ID)
}

func TestATranscriptIsAppendedTo(t *testing.T) {
	t.Parallel()
	b := newBench(t, "python", flowOps).open()
	id := b.flow(`{"step": "a", "fails": 1, "retry": {"base": "1h"}}, {"sleep": "1h"}, {"step": "b"}`)
	firstChunk := func() (data string) {
		b.check(b.database().QueryRow("SELECT data FROM run_details WHERE part = 'calls'").Scan(&data))
		return data
	}
	b.reaches(id, "waiting")
	first := firstChunk()
	b.expectRun(id, "completed", `["a",null,"b"]`, "a#1, a#2, b#1")
	if firstChunk() != first {
		t.Errorf("the first activation's calls were rewritten as %s", firstChunk())
	}
	run, err := b.host.Client().Run(t.Context(), id)
	b.check(err)
	var seen []string
	for i, attempt := range run.Attempts {
		seen = append(seen, fmt.Sprint(attempt.Number, " ", attempt.Error, " ", attempt.FinishedAt.IsZero(), " ", len(run.Calls) > i))
	}
	if got := strings.Join(seen, ", "); got != "1 OwnError: on purpose false true, 2  false true, 1  false true" || len(run.Calls) != 3 {
		t.Errorf("got %q, and %d calls", got, len(run.Calls))
	}
}
