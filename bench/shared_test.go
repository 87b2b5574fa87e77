package bench

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/backendtest"
	"github.com/tierhost/tierhost/records/database"
)

// BenchmarkShared measures what bounds the number of hosts on one PostgreSQL.
func BenchmarkShared(b *testing.B) {
	server := backendtest.StartPostgres(b)
	url := server.NewDatabase(b)
	stats := must(pgx.Connect(b.Context(), url))
	defer stats.Close(b.Context())
	ask := func(query string) float64 {
		return must(pgx.CollectOneRow(must(stats.Query(b.Context(), query)), pgx.RowTo[float64]))
	}
	transactions := func() float64 {
		return ask("SELECT (xact_commit + xact_rollback)::float8 FROM pg_stat_database WHERE datname = current_database()")
	}
	var hosts []*hostsdk.Host
	for range 3 {
		hosts = append(hosts, open(b, "python", hostsdk.Options{Database: url, Calls: map[string]hostsdk.CallFunc{"mark": func(context.Context, hostsdk.Call) (any, error) { return nil, nil }}}))
	}
	const connections = "SELECT count(*)::float8 FROM pg_stat_activity WHERE application_name LIKE 'tierhost host%'"
	const idle, callers, rounds = 10 * time.Second, 6, 50
	each := func(work func(*hostsdk.Host)) (seconds float64) {
		start := time.Now()
		var working sync.WaitGroup
		for i := range callers {
			working.Go(func() { work(hosts[i%len(hosts)]) })
		}
		working.Wait()
		return time.Since(start).Seconds()
	}
	for b.Loop() {
		time.Sleep(2 * time.Second) // The statistics lag.
		before := transactions()
		time.Sleep(idle)
		b.ReportMetric((transactions()-before)/idle.Seconds()/3, "idle-queries/s/host")
		b.ReportMetric(ask(connections)/3, "idle-connections/host")

		start := time.Now()
		each(func(host *hostsdk.Host) {
			for range rounds {
				must(host.Start(b.Context(), hostsdk.Request{Op: "steps", Input: []byte("10")}))
			}
		})
		for ask("SELECT count(*)::float8 FROM runs WHERE status <> 'completed'") > 0 {
			time.Sleep(50 * time.Millisecond)
		}
		b.ReportMetric(callers*rounds*10/time.Since(start).Seconds(), "steps/s")
		b.ReportMetric(ask(connections)/3, "busy-connections/host")

		store := records.NewStore(must(database.OpenPostgres(b.Context(), url, "other", false)))
		b.ReportMetric(callers*rounds*10/each(func(*hostsdk.Host) {
			for range rounds * 10 {
				must(store.Put(b.Context(), records.Collection{Name: "c"}, "a", []byte("1"), nil, records.Limits{DocumentBytes: 9, QuotaBytes: 9}))
			}
		}), "puts/s")
		b.ReportMetric(0, "ns/op")
	}
}
