package hostsdk_test

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"testing"
	"time"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/records/backendtest"
)

// A race is two hosts of one app on one PostgreSQL, and a gate at which the test stops their transactions.
// That forces the order of events in which a missing lock would show.
type race struct {
	a, b *bench
	db   *sql.DB
}

func newRace(t *testing.T, server *backendtest.Postgres, ops string) *race {
	t.Parallel()
	r := &race{a: newBench(t, "python", ops), b: newBench(t, "python", ops)}
	url := server.NewDatabase(t)
	r.a.usePostgres(url)
	r.b.usePostgres(url)
	r.b.options.Calls["meet"], r.b.options.Now = r.a.meet, r.a.options.Now
	r.db = r.a.database()
	return r
}

func (r *race) open() *race {
	r.a.open()
	r.b.open()
	return r
}

func (r *race) exec(query string) {
	r.a.Helper()
	_, err := r.db.Exec(query)
	r.a.check(err)
}

func (r *race) count(from string) (count int) {
	r.a.Helper()
	r.a.check(r.db.QueryRow("SELECT count(*) FROM " + from).Scan(&count))
	return count
}

// gate stops each transaction that makes a change such as "INSERT ON runs" to a row that meets a
// condition, just before it commits. It returns the function that lets them through.
func (r *race) gate(change, condition string) (open func()) {
	holder, err := r.db.Begin()
	r.a.check(err)
	_, err = holder.Exec("SELECT pg_advisory_xact_lock(1)")
	r.a.check(err)
	r.exec(`CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END'`)
	r.exec(fmt.Sprintf(`CREATE CONSTRAINT TRIGGER gate AFTER %s INITIALLY DEFERRED FOR EACH ROW WHEN (%s) EXECUTE FUNCTION gate()`, change, condition))
	open = sync.OnceFunc(func() { _ = holder.Rollback() })
	r.a.Cleanup(open)
	return open
}

func (r *race) waiting() int {
	return r.count("pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")
}

// awaitStopped waits until that many transactions wait for a lock or at the gate.
// It also returns if gotThrough says that one did not have to.
func (r *race) awaitStopped(transactions int, gotThrough func() bool) {
	r.a.Helper()
	r.a.await("transactions to stop", func() bool { return r.waiting() >= transactions || gotThrough != nil && gotThrough() })
}

// startAsync starts a run without waiting for its transaction.
func (b *bench) startAsync(op, input, key string) <-chan string {
	id := make(chan string, 1)
	go func() {
		run, err := b.host.Start(b.Context(), hostsdk.Request{Op: op, Input: []byte(input), IdempotencyKey: key})
		if err != nil {
			b.Error(err)
		}
		id <- run.ID
	}()
	return id
}

const (
	waitForGo   = `{"do": [{"wait": "go"}]}`
	limitedFlow = `"flow": {"durable": true, "concurrency": {"limit": 1}}`
)

func TestRacesBetweenHosts(t *testing.T) {
	t.Parallel()
	server := backendtest.StartPostgres(t)

	t.Run("a stalled run holds up no other", func(t *testing.T) {
		r := newRace(t, server, flowOps).open()
		open := r.gate("INSERT ON journal", "NEW.name = 'stalled'")
		stalled := r.a.flow(`{"wait": "stalled", "timeout": 0}`)
		r.awaitStopped(1, nil)
		for _, host := range []*bench{r.a, r.b} {
			host.reaches(host.flow(`{"step": "a", "calls": [["emit", "ping"]]}, {"step": "b"}`), "completed")
		}
		open()
		r.a.reaches(stalled, "completed")
	})

	t.Run("many writers that wait for one lock hold up no other run", func(t *testing.T) {
		r := newRace(t, server, `"flow": {"durable": true}, "listener": {"concurrency": {"limit": 1}, "triggers": [{"event": "ping"}]}`).open()
		r.a.reaches(r.a.start("listener", "{}"), "completed")
		open := r.gate("INSERT ON runs", "NEW.op = 'listener'")
		starts := []<-chan string{r.b.startAsync("listener", "{}", "")}
		r.awaitStopped(1, nil)
		emitter := r.a.flow(`{"step": "a", "calls": [["emit", "ping"]]}`)
		r.awaitStopped(2, nil)
		for range 20 {
			starts = append(starts, r.a.startAsync("listener", "{}", ""))
		}
		r.a.reaches(r.a.flow(`{"step": "a"}, {"step": "b"}`), "completed")
		open()
		for _, id := range starts {
			r.a.reaches(<-id, "completed")
		}
		r.a.reaches(emitter, "completed")
		if started := r.count("runs WHERE op = 'listener'"); started != 23 {
			t.Errorf("%d runs were started", started)
		}
	})

	t.Run("an idempotency key starts one run", func(t *testing.T) {
		r := newRace(t, server, flowOps).open()
		r.a.reaches(r.a.start("plain", "{}"), "completed") // This stores the program, which has a lock of its own.
		open := r.gate("INSERT ON runs", "TRUE")
		first, second := r.a.startAsync("plain", "{}", "k"), r.b.startAsync("plain", "{}", "k")
		r.awaitStopped(2, nil)
		open()
		if one, other := <-first, <-second; one != other || r.count("runs") != 2 {
			t.Errorf("got %s and %s", one, other)
		}
	})

	t.Run("a concurrency slot takes one run", func(t *testing.T) {
		r := newRace(t, server, limitedFlow).open()
		r.a.reaches(r.a.flow(""), "completed")
		open := r.gate("INSERT ON runs", "TRUE")
		first, second := r.a.startAsync("flow", waitForGo, ""), r.b.startAsync("flow", waitForGo, "")
		r.awaitStopped(2, nil)
		open()
		if _, _ = <-first, <-second; r.count("runs WHERE blocked") != 1 {
			t.Errorf("%d runs are blocked", r.count("runs WHERE blocked"))
		}
	})

	t.Run("a slot that is freed finds the run that is being added", func(t *testing.T) {
		r := newRace(t, server, limitedFlow).open()
		holder := r.a.reaches(r.a.start("flow", waitForGo), "waiting").ID
		open := r.gate("INSERT ON runs", "NEW.blocked")
		next := r.a.startAsync("flow", `{"do": []}`, "")
		r.awaitStopped(1, nil)
		r.b.api("POST", "/runs/"+holder+"/signals/go", "")
		r.awaitStopped(2, func() bool { return r.b.show(holder).Status == "completed" })
		open()
		r.b.reaches(<-next, "completed")
	})

	t.Run("a schedule's slot fires once", func(t *testing.T) {
		r := newRace(t, server, `"nightly": {"triggers": [{"schedule": "@daily"}]}`).open()
		r.a.reaches(r.a.start("nightly", "{}"), "completed")
		r.a.await("the schedule to be stored", func() bool { return r.count("schedules") == 1 })
		open := r.gate("INSERT ON runs", "TRUE")
		r.a.advance(24 * time.Hour)
		r.awaitStopped(2, nil)
		open()
		r.a.await("the slot", func() bool { return r.count("runs") > 1 })
		r.a.closeAtOnce() // This waits for the sweep that lost.
		r.b.closeAtOnce()
		if fired := r.count("runs") - 1; fired != 1 {
			t.Errorf("it fired %d times", fired)
		}
	})

	t.Run("a signal finds the run that is suspending", func(t *testing.T) {
		r := newRace(t, server, flowOps).open()
		open := r.gate("UPDATE ON runs", "NEW.status = 'waiting'")
		id := r.a.start("flow", waitForGo)
		r.awaitStopped(1, nil)
		sent := make(chan answer, 1)
		go func() { sent <- r.b.api("POST", "/runs/"+id+"/signals/go", "") }()
		r.awaitStopped(2, func() bool { return len(sent) > 0 })
		open()
		r.b.expectAnswer(<-sent, 200)
		r.b.reaches(id, "completed")
	})

	t.Run("a run that suspends finds the signal that is being sent", func(t *testing.T) {
		r := newRace(t, server, flowOps).open()
		id := r.a.flow(`{"step": "a", "calls": [["call", "meet"]]}, {"wait": "go"}`)
		proceed := <-r.a.meetings
		open := r.gate("INSERT ON signals", "TRUE")
		sent := make(chan answer, 1)
		go func() { sent <- r.b.api("POST", "/runs/"+id+"/signals/go", "") }()
		r.awaitStopped(1, nil)
		close(proceed)
		r.awaitStopped(2, func() bool { return r.a.show(id).Status == "waiting" })
		open()
		r.b.expectAnswer(<-sent, 200)
		r.b.reaches(id, "completed")
	})

	t.Run("pruning keeps the program of a run that is being added", func(t *testing.T) {
		r := newRace(t, server, flowOps)
		const keepOne = "host.keep_runs = 1" // The host that finishes a run prunes, and that may be either.
		r.a.write(files{"plugin.toml": keepOne})
		r.b.write(files{"plugin.toml": keepOne, "server/other version": ""})
		r.open()
		old := r.a.reaches(r.a.start("plain", "{}"), "completed").ID
		r.b.call("plain", "{}") // This stores the other version, before the gate.
		r.b.list("")
		open := r.gate("INSERT ON runs", "NEW.durable")
		added := r.a.startAsync("flow", waitForGo, "")
		r.awaitStopped(1, nil)
		r.b.start("plain", "{}") // When this finishes, the last run of the first version is pruned.
		r.awaitStopped(2, func() bool { return r.count("runs WHERE id = '"+old+"'") == 0 })
		open()
		id := <-added
		r.a.await("pruning", func() bool { return r.count("runs WHERE id = '"+old+"'") == 0 })
		r.a.closeAtOnce()
		r.b.api("POST", "/runs/"+id+"/signals/go", "")
		r.b.reaches(id, "completed")
	})

	for what, calls := range map[string]string{
		"record":  `["call", "meet"], ["records.put", "global", "notes", "a", 1]`,
		"journal": `["records.put", "global", "notes", "a", 1], ["call", "meet"]`,
	} {
		t.Run("a host that does not know that it has lost its lease writes no "+what, func(t *testing.T) {
			r := newRace(t, server, flowOps)
			r.a.open()
			// A renewal would tell the host first, so all renewals fail.
			r.exec(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
				IF current_query() LIKE 'UPDATE runs SET due_at = $4%' THEN RAISE 'no renewal'; END IF; RETURN NULL; END$$;
				CREATE TRIGGER refuse BEFORE UPDATE ON runs EXECUTE FUNCTION refuse()`)
			id := r.a.flow(`{"step": "a", "calls": [` + calls + `]}`)
			stale := <-r.a.meetings
			r.a.awaitLog("no renewal")
			r.exec("UPDATE runs SET due_at = 1")
			r.b.open()
			close(<-r.a.meetings)
			r.b.reaches(id, "completed")
			before := r.b.api("GET", "/record?collection=notes&id=a", "").body

			close(stale)
			r.a.awaitLog("cannot store the outcome of a run")
			if after := r.b.api("GET", "/record?collection=notes&id=a", "").body; after != before || r.count("journal WHERE attempts = 2") != 1 {
				t.Errorf("the record was %s and is %s, and the run is %+v", before, after, r.b.show(id))
			}
		})
	}

	t.Run("a host that wakes from a pause gives its run up", func(t *testing.T) {
		r := newRace(t, server, flowOps)
		proxy := backendtest.StartProxy(t, r.a.options.Database, 0)
		r.a.options.Database = proxy.URL
		ended := make(chan struct{})
		r.a.options.Calls["meet"] = meetingThatEnds(r.a.fixture, ended)
		id := r.a.open().flow(`{"step": "a", "calls": [["call", "meet"], ["records.put", "global", "notes", "a", 1]]}`)
		<-r.a.meetings
		resume := proxy.Pause()
		t.Cleanup(resume)
		r.b.open()
		close(<-r.a.meetings) // The other host has taken the run over, and has come to the same place.
		r.b.reaches(id, "completed")

		resume()
		<-ended
		r.a.awaitLog("cannot renew the lease of a run")
		r.a.awaitLog("cannot store the outcome of a run")
		r.b.expectAnswer(r.b.api("GET", "/record?collection=notes&id=a", ""), 200, `"version":1`)
		r.b.expectRun(id, "completed", `[["met",{"version":1}]]`, "a#2")
	})
}

// meetingThatEnds is a meeting that closes ended when its call is over.
func meetingThatEnds(f *fixture, ended chan struct{}) hostsdk.CallFunc {
	return func(ctx context.Context, call hostsdk.Call) (any, error) {
		defer close(ended)
		return f.meet(ctx, call)
	}
}
