package hostsdk_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/plugin"
)

// A watcher reads the events of one watch from the door.
type watcher struct {
	*shop
	events *bufio.Reader
	close  func()
}

func (s *shop) watch(member, orders string) *watcher {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), 2*time.Minute)
	s.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, "POST", s.door+"/_terminus/server/live", strings.NewReader(`{"input": [`+orders+`]}`))
	s.check(err)
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"text/event-stream"}, "X-Tierhost-Member": {member}}
	response, err := (&http.Transport{}).RoundTrip(request)
	s.check(err)
	s.Cleanup(func() { _ = response.Body.Close() })
	if response.Header.Get("Content-Type") != "text/event-stream" {
		s.Fatalf("got %s", response.Status)
	}
	return &watcher{s, bufio.NewReader(response.Body), cancel}
}

func (w *watcher) next() string {
	w.Helper()
	for {
		line, err := w.events.ReadString('\n')
		w.check(err)
		if data, isData := strings.CutPrefix(line, "data: "); isData {
			return strings.TrimSpace(data)
		}
	}
}

func (w *watcher) gets(answers string) *watcher {
	w.Helper()
	if got, want := w.next(), `{"result":[`+answers+`]}`; got != want {
		w.Fatalf("got %.500s\nwant %.500s", got, want)
	}
	return w
}

func (s *shop) expectLiveRuns(want int64) {
	s.Helper()
	if got := s.liveRuns.Swap(0); got != want {
		s.Errorf("the live op ran %d times; want %d", got, want)
	}
}

func TestALiveOpRunsOnlyWhenWhatItReadHasChanged(t *testing.T) {
	t.Parallel()
	eachLanguage(t, func(t *testing.T, language string) {
		s := newShop(t, language).open()
		const count = `["records.count", "global", "tasks", {"range": {"n": {"gt": 5}}}]`
		// Equal inputs are equal however they are written.
		watchers := []*watcher{s.watch("ada", count).gets("0"), s.watch("ada", strings.ReplaceAll(count, " ", "")).gets("0")}
		s.expectLiveRuns(1)

		s.do(`["add", "other", 1], ["records.put", "global", "tasks", "a", {"n": 1}], ["records.put", "installation", "tasks", "a", {"n": 9}]`)
		watchers = append(watchers, s.watch("ada", count).gets("0")) // A newcomer's result has been checked.
		s.expectLiveRuns(0)

		s.do(`["records.put", "global", "tasks", "a", {"n": 6}]`)
		for _, w := range watchers {
			w.gets("1")
		}
		s.expectLiveRuns(1)

		// A new version of the program takes over, and so does the one after a broken one.
		entry := "server/" + entries[language]
		s.edit(entry, "AppError, HostError", "AppError, HostError(")
		s.expectWords(watchers[0].next(), "upstream_failed", entry)
		s.edit(entry, "HostError(", "HostError")
		watchers[0].gets("1")
	})
}

func TestEachMemberWatchesTheirOwnResult(t *testing.T) {
	t.Parallel()
	s := newShop(t, "python").open()
	const orders = `["member"], ["try", ["capsule.read", "a"]], ["records.count", "installation", "notes"]`
	ada := s.watch("ada", orders).gets(`["ada","dev-ada"],"not_found",0`)
	bob := s.watch("bob", orders).gets(`["bob","dev-bob"],"not_found",0`)
	s.callAs("ada", "run", `[["capsule.write", "a", "hers"]]`)
	ada.gets(`["ada","dev-ada"],"hers",0`)
	s.callAs("bob", "run", `[["records.put", "installation", "notes", "a", 1]]`)
	bob.gets(`["bob","dev-bob"],"not_found",1`)
}

func TestALiveOpMayOnlyRead(t *testing.T) {
	t.Parallel()
	eachLanguage(t, func(t *testing.T, language string) {
		s := newShop(t, language).open()
		for _, write := range []string{
			`["add", "a", 1]`, `["transaction", ["add", "a", 1]]`, `["records.delete", "global", "notes", "a"]`,
			`["capsule.write", "a", ""]`, `["capsule.delete", "a"]`, `["blobs.put", "a"]`, `["blobs.delete", "a"]`, `["jobs.start", "run"]`,
			`["jobs.cancel", "a"]`, `["emit", "a"]`, `["collect.submit", "feedback", 1]`, `["fetch", "http://localhost"]`, `["call", "meet"]`,
		} {
			s.expect("live", `[["try", `+write+`]]`, `["forbidden"]`)
		}
		s.expectWords(s.watch("ada", `["add", "a", 1]`).next(), `{"error":{"code":"upstream_failed"`, "is live, so it may only read")
		s.expectWords(s.watch("ada", `["app error", "closed", "Closed", {"data": [1]}]`).next(), `{"error":{"code":"closed","message":"Closed","data":[1]}}`)
		s.gives(`["records.count", "global", "notes"]`, "0")
		// An op that is not live answers as it always has.
		s.expectWords(s.post("run", "", "Accept: text/event-stream").body, `{"result":[]}`, "!data:")
	})
}

func TestWatchesAreBounded(t *testing.T) {
	t.Parallel()
	s := newShop(t, "python")
	s.write(files{"plugin.toml": "[limits]\nlive_watchers = 3\nlive_watchers_per_member = 2\nlive_bytes = 10000"})
	const get = `["records.get", "global", "notes", "a"]`
	s.open().watch("ada", "")
	s.watch("ada", "")
	refused := func(member string, words ...string) {
		t.Helper()
		got := s.post("live", "", "Accept: text/event-stream", "X-Tierhost-Member: "+member)
		s.expectWords(fmt.Sprint(got.status, got.body), words...)
	}
	refused("ada", "429", "live_watchers_per_member")
	refused("system", "403")
	bob := s.watch("bob", get).gets(`{"doc":null,"found":false,"version":0}`)
	refused("eve", "429", "live_watchers)")

	s.do(`["records.put", "global", "notes", "a", ` + text(20000) + `]`)
	s.expectWords(bob.next(), "rate_limited", "live_bytes")
	s.do(`["records.put", "global", "notes", "a", 1]`)
	bob.gets(`{"doc":1,"found":true,"version":2}`)

	bob.close()
	s.await("the place to be free", func() bool {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		return errors.Is(s.host.Watch(ctx, hostsdk.Request{Op: "live"}, func(json.RawMessage, *hostsdk.Error) { stop() }), context.Canceled)
	})
}

func TestAStalledReaderHoldsUpNobodyAndGetsTheNewest(t *testing.T) {
	t.Parallel()
	s := newShop(t, "python").open()
	const get = `["records.get", "global", "notes", "a"]`
	stalled, resume := make(chan string), make(chan struct{})
	go func() {
		_ = s.host.Watch(t.Context(), hostsdk.Request{Op: "live", Input: []byte("[" + get + "]")}, func(result json.RawMessage, _ *hostsdk.Error) {
			stalled <- string(result)
			<-resume
		})
	}()
	s.expectWords(<-stalled, `"found":false`)
	s.watch("dev", get) // Its socket's buffers fill up.
	reader := s.watch("dev", get)
	reader.next()
	for n := 1; n <= 20; n++ {
		s.do(`["records.put", "global", "notes", "a", ` + text(900_000+n) + `]`)
		s.expectWords(reader.next(), fmt.Sprintf(`"version":%d}`, n))
	}
	close(resume)
	s.expectWords(<-stalled, `"version":20}`)
}

func TestALiveResultEndsEqualToAFreshCall(t *testing.T) {
	t.Parallel()
	eachPair(t, func(t *testing.T, first, second *shop) {
		reads := []string{
			`["records.get", "global", "tasks", "a"], ["records.get", "installation", "tasks", "b"]`,
			`["records.query", "global", "tasks", {"sort": "-n", "limit": 2}]`,
			`["transaction", ["tx.count", "global", "tasks", {"range": {"n": {"gte": 500}}}], ["tx.query", "installation", "tasks", {"prefix": "c"}]]`,
			`["capsule.list", ""], ["try", ["capsule.read", "a"]]`, `["blobs.list"]`,
			`["records.get", "global", "notes", "left"], ["records.get", "global", "notes", "right"]`,
		}
		ctx, stop := context.WithCancel(t.Context())
		var watching sync.WaitGroup
		defer watching.Wait()
		defer stop()
		// A guest hears only its own writes and never looks unasked, so it shows that every write is announced.
		hosts, writers := []*shop{first, second}, []*shop{first, second}
		if second.options.Guest {
			writers = []*shop{second, second}
		}
		latest := make([]atomic.Value, 2*len(reads))
		for i := range latest {
			watching.Go(func() {
				request := hostsdk.Request{Op: "live", Input: []byte("[" + reads[i/2] + "]")}
				_ = hosts[i%2].host.Watch(ctx, request, func(result json.RawMessage, err *hostsdk.Error) {
					isLater := latest[i].Swap(string(result)) != nil
					if err != nil {
						t.Error(err)
					} else if pair := decoded[[]json.RawMessage](t, result); i/2 == len(reads)-1 && isLater && string(pair[0]) != string(pair[1]) {
						t.Errorf("a watcher saw half of a transaction: %s", result)
					}
				})
			})
		}
		random := rand.New(rand.NewPCG(3, 4))
		for range 12 {
			var writing sync.WaitGroup
			for _, writer := range writers {
				var orders []string
				for range 1 + random.IntN(6) {
					path := string("ab"[random.IntN(2)])
					orders = append(orders, []string{
						randomMove(random).order, randomMove(random).order, `["transaction", ` + randomMove(random).order + "," + randomMove(random).order + "]",
						fmt.Sprintf(`["capsule.write", %q, "%d"]`, path, random.Int()), fmt.Sprintf(`["capsule.delete", %q]`, path),
						`["blobs.put", "text"]`, `["transaction", ["add", "left", 1], ["add", "right", 1]]`,
					}[random.IntN(7)], fmt.Sprintf(`["pause", %d]`, random.IntN(10)))
				}
				writing.Go(func() {
					if run := writer.call("run", "["+strings.Join(orders, ",")+"]"); run.Err != nil {
						t.Error(run.Err)
					}
				})
			}
			writing.Wait()
			for i, read := range reads {
				fresh := string(first.call("live", "["+read+"]").Result)
				first.await(read+" to be "+fresh, func() bool { return latest[2*i].Load() == fresh && latest[2*i+1].Load() == fresh })
			}
		}
	})
}

func TestTheClientsSocket(t *testing.T) {
	t.Parallel()
	s := newShop(t, "python").open()
	door := s.serve(s.host.Door(hostsdk.DoorOptions{Token: "key"})) + "/_tierhost/live"
	dial := func(ticket string, header http.Header) (*websocket.Conn, error) {
		socket, _, err := websocket.Dial(t.Context(), door, &websocket.DialOptions{Subprotocols: []string{"tierhost", ticket}, HTTPHeader: header}) //nolint:bodyclose // Dial does that.
		return socket, err
	}
	if got := s.send("POST", door, ""); got.code() != plugin.CodeUnauthorized {
		t.Errorf("a ticket without the token: %v", got)
	}
	ticket := decoded[struct{ Ticket string }](t, []byte(s.send("POST", door, "", "Authorization: Bearer key", "X-Tierhost-Member: a|b").body)).Ticket
	_, err := dial(strings.Replace(ticket, ".YXxi.", ".Ym9i.", 1), nil) // Another member.
	s.expectWords(fmt.Sprint(err), "401")
	_, err = dial(ticket, http.Header{"Origin": {"http://elsewhere.test"}})
	s.expectWords(fmt.Sprint(err), "403")

	socket, err := dial(ticket, http.Header{"X-Tierhost-Member": {"bob"}})
	s.check(err)
	defer func() { _ = socket.CloseNow() }()
	for message, want := range map[string]string{
		`1 {"op": "live", "input": [["member"]]}`: `1 {"result":[["a|b","dev-a|b"]]}`,
		`2 {"op": "run"}`:                         `2 {"refused":true,"error":{"code":"bad_request"`,
		`3 {"op": "absent"}`:                      `3 {"refused":true,"error":{"code":"not_found"`,
		`4 {"op"`:                                 `4 {"refused":true,"error":{"code":"bad_request"`,
		`5 {"op": "live", "input": ` + text(300_000) + `}`: `5 {"refused":true,"error":{"code":"payload_too_large"`,
	} {
		s.check(socket.Write(t.Context(), websocket.MessageText, []byte(message)))
		_, got, err := socket.Read(t.Context())
		s.check(err)
		s.expectWords(string(got), want)
	}
}

func TestAResultWhoseReadsDependOnEachOtherIsNeverTorn(t *testing.T) {
	t.Parallel()
	s := newShop(t, "node")
	s.edit("server/main.js", "exports.run = exports.live = ", `exports.live = (_, { records }) => {
		const head = records.get("global", "notes", "head").doc ?? 0;
		Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30);
		return [head, head === 0 || records.get("global", "notes", "item " + head).found];
	};
	exports.run = `)
	watcher := s.open().watch("ada", "").gets("0,true")
	const last = 60
	var orders []string
	for n := 1; n <= last; n++ {
		orders = append(orders, fmt.Sprintf(`["pause", 10], ["transaction", ["add", "head", 1], ["add", "item %d", 1],
			["tx.delete", "global", "notes", "item %d"]]`, n, n-1))
	}
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() { s.call("run", "["+strings.Join(orders, ",")+"]") })
	for got := ""; !strings.Contains(got, fmt.Sprint(last)); {
		got = watcher.next()
		s.expectWords(got, "true")
	}
}

func TestALiveResultKeepsItsCaughtErrorsAndItsLinksGood(t *testing.T) {
	t.Parallel()
	s := newShop(t, "python")
	s.options.Guest = true // It never looks unasked.
	id := decoded[struct{ ID string }](t, s.open().do(`["blobs.put", "a"]`)[0]).ID
	watcher := s.watch("ada", `["try", ["blobs.list", {"after": "wrong"}]], ["blobs.url", "`+id+`", {"expires": "2s"}]`)
	for range 3 {
		s.expectWords(watcher.next(), `{"result":["bad_request","/_tierhost/blobs/`)
	}
}

func TestASlowLiveOpDoesNotHoldUpAnother(t *testing.T) {
	t.Parallel()
	s := newShop(t, "node")
	s.edit("terminus.json", `"run": {}`, `"run": {"live": true}`)
	s.write(files{"plugin.toml": "[limits]\nsync_op_timeout_ms = 600000"})
	ctx, stop := context.WithCancel(t.Context())
	s.open().Cleanup(func() { stop(); _ = s.host.Close(ctx) })
	for n := range 8 {
		request := hostsdk.Request{Op: "run", Input: fmt.Appendf(nil, `[["pause", 60000%d]]`, n)}
		go func() { _ = s.host.Watch(ctx, request, func(json.RawMessage, *hostsdk.Error) {}) }()
	}
	s.await("the slow ones to run", func() bool {
		return strings.Contains(s.send("GET", s.admin+"/metrics", "", "Authorization: Bearer "+s.host.Token()).body, "tierhost_calls_running 4")
	})
	s.watch("ada", "").gets("")
}
