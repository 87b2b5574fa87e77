package bench

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/backendtest"
)

// A cluster is three hosts of one app on one PostgreSQL.
type cluster struct {
	*testing.B
	hosts []*hostsdk.Host
	stats *pgx.Conn
	marks chan time.Time // Receives the time of a step's "mark", if someone is waiting for it.
	ended chan hostsdk.Run
}

// newCluster adds delay to each of the hosts' round trips to the database.
func newCluster(b *testing.B, delay time.Duration) *cluster {
	url := backendtest.StartPostgres(b).NewDatabase(b)
	c := &cluster{B: b, stats: must(pgx.Connect(b.Context(), url)), marks: make(chan time.Time), ended: make(chan hostsdk.Run, 1000)}
	b.Cleanup(func() { _ = c.stats.Close(context.Background()) })
	if delay > 0 {
		url = backendtest.StartProxy(b, url, delay).URL
	}
	mark := func(context.Context, hostsdk.Call) (any, error) {
		select {
		case c.marks <- time.Now():
		default:
		}
		return nil, nil
	}
	for range 3 {
		c.hosts = append(c.hosts, open(b, "python", hostsdk.Options{
			Database: url, Calls: map[string]hostsdk.CallFunc{"mark": mark}, OnRun: func(run hostsdk.Run) { c.ended <- run },
		}))
	}
	b.ReportMetric(0, "ns/op")
	return c
}

func (c *cluster) ask(query string) float64 {
	return must(pgx.CollectOneRow(must(c.stats.Query(c.Context(), query)), pgx.RowTo[float64]))
}

const ofHosts = "SELECT count(*)::float8 FROM pg_stat_activity WHERE application_name LIKE 'tierhost%'"

func (c *cluster) start(host, steps int) {
	must(c.hosts[host%len(c.hosts)].Start(c.Context(), hostsdk.Request{Op: "steps", Input: fmt.Append(nil, steps)}))
}

// BenchmarkSharedSteps measures durable runs of ten steps that three hosts take at once. Run it once.
func BenchmarkSharedSteps(b *testing.B) {
	const callers, runs, steps = 6, 300, 10
	for _, delay := range []time.Duration{0, 2 * time.Millisecond} {
		b.Run(fmt.Sprint("delay=", delay), func(b *testing.B) {
			c := newCluster(b, delay)
			for b.Loop() {
				begun := time.Now()
				var starting sync.WaitGroup
				for caller := range callers {
					starting.Go(func() {
						for range runs / callers {
							c.start(caller, steps)
						}
					})
				}
				samples, lockWaits, ticker := 0.0, 0.0, time.NewTicker(100*time.Millisecond)
				for completed := 0; completed < runs; {
					select {
					case run := <-c.ended:
						if completed++; run.Status != "completed" {
							b.Fatalf("%+v", run)
						}
					case <-ticker.C:
						samples++
						lockWaits += min(1, c.ask(ofHosts+" AND wait_event_type = 'Lock'"))
					}
				}
				b.ReportMetric(runs*steps/time.Since(begun).Seconds(), "steps/s")
				b.ReportMetric(100*lockWaits/samples, "%-of-samples-with-a-lock-wait")
				b.ReportMetric(c.ask(ofHosts)/3, "connections/host")
				starting.Wait()
			}
		})
	}
}

// BenchmarkSharedIdle measures what an idle host asks of the database, and how soon it then begins a run. Run it once.
func BenchmarkSharedIdle(b *testing.B) {
	const (
		settle = 12 * time.Second // PostgreSQL's statistics lag by up to 10 seconds.
		window = 30 * time.Second
		rest   = 4 * time.Second
	)
	c := newCluster(b, 0)
	transactions := func() float64 {
		return c.ask("SELECT (xact_commit + xact_rollback)::float8 FROM pg_stat_database WHERE datname = current_database()")
	}
	firstStep := func(after time.Duration) float64 {
		var times []float64
		for range 9 {
			time.Sleep(after)
			begun := time.Now()
			go c.start(0, 1)
			times = append(times, millis((<-c.marks).Sub(begun)))
			<-c.ended
		}
		return median(times)
	}
	for b.Loop() {
		time.Sleep(settle)
		before := transactions()
		time.Sleep(window)
		b.ReportMetric((transactions()-before)/window.Seconds()/3, "transactions/s/host")
		b.ReportMetric(c.ask(ofHosts)/3, "connections/host")
		b.ReportMetric(firstStep(pause), "first-step-ms")
		b.ReportMetric(firstStep(rest), "first-step-after-rest-ms")
	}
}

// BenchmarkSharedPuts measures six writers to one pool, which take turns. Run it once.
func BenchmarkSharedPuts(b *testing.B) {
	const writers, puts = 6, 500
	store := records.NewStore(backendtest.StartPostgres(b).Open(b)())
	limits := records.Limits{DocumentBytes: 9, QuotaBytes: 9}
	for b.Loop() {
		var writing sync.WaitGroup
		for range writers {
			writing.Go(func() {
				for range puts {
					must(store.Put(b.Context(), records.Collection{Name: "c"}, "a", []byte("1"), nil, limits))
				}
			})
		}
		writing.Wait()
	}
	b.ReportMetric(float64(b.N*writers*puts)/b.Elapsed().Seconds(), "puts/s")
}
