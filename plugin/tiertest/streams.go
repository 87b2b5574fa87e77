package tiertest

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tierhost/tierhost/plugin"
)

// manyPieces is more than a tier should buffer for one stream.
const manyPieces = 1000

// barrier answers with the arguments, but only once n calls have arrived. So it proves that they overlap.
func barrier(n int64) handler {
	var arrived atomic.Int64
	all := make(chan struct{})
	return func(c hostCall) (string, error) {
		if arrived.Add(1) == n {
			close(all)
		}
		return echoAfter(all)(c)
	}
}

// count streams the numbers from 0 to n-1, and answers "end".
func count(n int) handler {
	return func(c hostCall) (string, error) { return `"end"`, c.sendAll(n, `#`) }
}

// endless streams zeros until send fails.
func endless(c hostCall) (string, error) {
	for {
		if err := c.send([]byte(`0`)); err != nil {
			return "", err
		}
	}
}

// appliesBackPressure makes a case in which the host has total pieces to send while the op is busy with other
// calls. It may send at most limit of them before the op reads.
func appliesBackPressure(piece string, total int, limit int64) func(*testing.T, scriptSession) {
	return func(t *testing.T, s scriptSession) {
		const roundTrips = 500 // Each gives an unchecked stream the time to send more.
		var sent atomic.Int64
		started := make(chan struct{})
		s.expectScript(t, handlers{
			"a": func(c hostCall) (string, error) {
				send := c.send
				c.send = func(piece []byte) error {
					if sent.Add(1) == 1 {
						close(started)
					}
					return send(piece)
				}
				return `"end"`, c.sendAll(total, piece)
			},
			"ping": echoAfter(started),
			"check": func(hostCall) (string, error) {
				if n := sent.Load(); n > limit {
					t.Errorf("the host sent %d pieces before the op read any", n)
				}
				return `null`, nil
			},
		},
			`["open","a"],`+repeat(roundTrips, `["call","ping",#]`)+`,["call","check"],["read","a"],["result","a"]`,
			`null,`+repeat(roundTrips, `#`)+`,null,[`+repeat(total, piece)+`],"end"`)
	}
}

var streamCases = map[string]func(*testing.T, scriptSession){
	"several calls are in flight at once": func(t *testing.T, s scriptSession) {
		const n = 100
		s.expectScript(t, handlers{"a": barrier(n)},
			repeat(n, `["open","a.#",#]`)+","+repeat(n, `["result","a.#"]`), repeat(n, `null`)+","+repeat(n, `#`))
	},
	"answers may come out of order": func(t *testing.T, s scriptSession) {
		released := make(chan struct{})
		s.expectScript(t, handlers{"a": echoAfter(released), "b": echoArgs, "release": trigger(released)},
			`["open","a",1],["open","b",2],["result","b"],["call","release"],["result","a"]`, `null,null,2,null,1`)
	},
	"a piece arrives before the call ends": func(t *testing.T, s scriptSession) {
		released := make(chan struct{})
		s.expectScript(t, handlers{
			"a": func(c hostCall) (string, error) {
				if err := c.send([]byte(`{"text":"日本語\n"}`)); err != nil {
					return "", err
				}
				if err := c.await(released); err != nil {
					return "", err
				}
				return `{"n":3}`, c.sendAll(2, `[#,null]`)
			},
			"release": trigger(released),
		},
			`["open","a"],["first","a"],["call","release"],["read","a"],["result","a"]`,
			`null,{"text":"日本語\n"},null,[[0,null],[1,null]],{"n":3}`)
	},
	"large arguments, pieces and answers arrive whole": func(t *testing.T, s scriptSession) {
		large := `"` + strings.Repeat("é", 1<<18) + `"`
		h := handlers{"a": func(c hostCall) (string, error) { return string(c.args), c.sendAll(2, large) }, "b": echoArgs}
		s.expectScript(t, h,
			`["open","a",`+large+`],["call","b",`+large+`],["read","a"],["result","a"]`,
			`null,`+large+`,[`+repeat(2, large)+`],`+large)
	},
	"small pieces wait for the op": appliesBackPressure(`#`, manyPieces, 128),
	"large pieces wait for the op": appliesBackPressure(`"#`+strings.Repeat("x", 32<<10)+`"`, 100, 32),
	"a stalled stream holds up no other call": func(t *testing.T, s scriptSession) {
		s.expectScript(t, handlers{"stalled": endless, "a": count(manyPieces), "b": echoArgs},
			`["open","stalled"],["first","stalled"],["open","a"],["call","b",1],["read","a"],["call","b",2]`,
			`null,0,null,1,[`+repeat(manyPieces, `#`)+`],2`)
	},
	"streams are read side by side, amid synchronous calls": func(t *testing.T, s scriptSession) {
		s.expectScript(t, handlers{"a": count(manyPieces), "b": echoArgs},
			`["together",`+repeat(4, `[["open","a.#"],["read","a.#"]]`)+`,[`+repeat(50, `["pause"],["call","b",#]`)+`]]`,
			`[`+repeat(4, `[null,[`+repeat(manyPieces, `#`)+`]]`)+`,[`+repeat(50, `null,#`)+`]]`)
	},
	"waiting for the result alone drops the pieces": func(t *testing.T, s scriptSession) {
		h := handlers{"a": count(manyPieces)}
		s.expectScript(t, h, `["open","a"],["result","a"]`, `null,"end"`)
		s.expectScript(t, h, `["open","a"],["first","a"],["result","a"]`, `null,0,"end"`)
	},
	"waiting for the result drops nothing that is being read": func(t *testing.T, s scriptSession) {
		// The host learns that the op is iterating when it can send more than the tier would buffer.
		reading := make(chan struct{})
		h := handlers{"reading": echoAfter(reading), "a": func(c hostCall) (string, error) {
			if err := c.sendAll(manyPieces, `#`); err != nil {
				return "", err
			}
			close(reading)
			return count(manyPieces)(c)
		}}
		s.expectScript(t, h,
			`["open","a"],["open","reading",1],["together",[["read","a"]],[["result","reading"],["result","a"]]]`,
			`null,null,[[[`+repeat(2, repeat(manyPieces, `#`))+`]],[1,"end"]]`)
	},
	"timers fire while a call is pending": func(t *testing.T, s scriptSession) {
		const pauses = 3
		released := make(chan struct{})
		s.expectScript(t, handlers{"a": echoAfter(released), "release": trigger(released)},
			`["open","a",1],["together",[["result","a"]],[`+repeat(pauses, `["pause"]`)+`,["call","release"]]]`,
			`null,[[1],[`+repeat(pauses+1, `null`)+`]]`)
	},
	"an op that only waits for a call is not deadlocked": func(t *testing.T, s scriptSession) {
		h := handlers{"a": func(hostCall) (string, error) {
			time.Sleep(250 * time.Millisecond) // What is tested is that nothing happens meanwhile.
			return `"end"`, nil
		}}
		s.expectScript(t, h, `["open","a"],["read","a"],["open","a"],["result","a"]`, `null,[],null,"end"`)
	},
	"cancel ends one call and not the run": func(t *testing.T, s scriptSession) {
		arrived, released := make(chan struct{}), make(chan struct{})
		s.expectScript(t, handlers{
			"silent": func(c hostCall) (string, error) {
				close(arrived)
				return "", c.await(nil)
			},
			"endless": endless, "other": echoAfter(released), "sync": echoAfter(arrived), "release": trigger(released),
		}, `["open","other",1],["open","silent"],["call","sync",2],["cancel","silent"],["result","silent"],
			["open","endless"],["first","endless"],["cancel","endless"],["read","endless"],["result","endless"],
			["call","release"],["result","other"],["cancel","other"],["result","other"]`,
			`null,null,2,null,"!server_unavailable", null,0,null,[],"!server_unavailable", null,1,null,1`)
	},
	"cancel right after the start is not lost": func(t *testing.T, s scriptSession) {
		const n = 50
		s.expectScript(t, handlers{"a": echoAfter(nil)},
			repeat(n, `["open","a"],["cancel","a"],["result","a"]`), repeat(n, `null,null,"!server_unavailable"`))
	},
	"a call that finishes in spite of cancel gives its answer": func(t *testing.T, s scriptSession) {
		h := handlers{"a": func(c hostCall) (string, error) {
			_ = c.send([]byte(`0`)) // The op's cancel may overtake the confirmation.
			<-c.ctx.Done()
			if c.send([]byte(`1`)) == nil {
				t.Error("a piece was accepted after the call was cancelled")
			}
			return `"stored"`, nil
		}}
		s.expectScript(t, h, `["open","a"],["first","a"],["cancel","a"],["result","a"]`, `null,0,null,"stored"`)
	},
	"an error comes after the pieces that were sent before it": func(t *testing.T, s scriptSession) {
		h := handlers{"b": echoArgs, "a": func(c hostCall) (string, error) {
			if err := c.sendAll(3, `#`); err != nil {
				return "", err
			}
			return "", plugin.Errorf(plugin.CodeUpstreamFailed, "cut short")
		}}
		s.expectScript(t, h, `["open","a"],["read","a"],["pause"],["result","a"]`,
			`null,[0,1,2,"!upstream_failed"],null,"!upstream_failed"`)
		// An error that the op never looks at does not fail the run.
		s.expectScript(t, h, `["open","a"],`+repeat(20, `["pause"],["call","b",#]`), `null,`+repeat(20, `null,#`))
	},
	"calls that are pending when the op returns are cancelled and waited for": func(t *testing.T, s scriptSession) {
		var finished atomic.Int64
		meet := barrier(3)
		slowly := func(work handler) handler {
			return func(c hostCall) (string, error) {
				defer finished.Add(1)
				defer time.Sleep(cleanupTime)
				_, _ = meet(c)
				return work(c)
			}
		}
		s.expectScript(t, handlers{"a": slowly(endless), "b": slowly(echoAfter(nil)), "meet": meet},
			`["open","a"],["open","b"],["call","meet",1]`, `null,null,1`)
		if n := finished.Load(); n != 2 {
			t.Errorf("Run returned when %d of its 2 host calls had", n)
		}
	},
	"a blocked send ends when the tier dies": func(t *testing.T, shared scriptSession) {
		s := start(t, shared.Suite)
		var ended atomic.Bool
		_, err := s.call(t.Context(), handlers{
			"a": func(c hostCall) (string, error) {
				defer ended.Store(true)
				return endless(c)
			},
			"kill": func(c hostCall) (string, error) {
				s.tier.Kill()
				return "", c.await(nil)
			},
		}, shared.op, `[["open","a"],["first","a"],["call","kill"]]`)
		if !errors.Is(err, plugin.ErrTierLost) || !ended.Load() {
			t.Errorf("got %v; the stream has ended: %t", err, ended.Load())
		}
	},
	"a host that cannot stream gives the answer alone": func(t *testing.T, s scriptSession) {
		onlyHost := struct{ plugin.Host }{handlers{"a": echoArgs}}
		s.expectScript(t, onlyHost, `["open","a",1],["read","a"],["result","a"]`, `null,[],1`)
	},
}
