package bench

import (
	"testing"
	"time"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/records/backendtest"
	"github.com/tierhost/tierhost/records/database"
)

// BenchmarkConsole makes the console's requests on 20,000 runs. The searches find only the oldest.
func BenchmarkConsole(b *testing.B) {
	eachDatabase(b, func(b *testing.B, url string) {
		ctx, dir := b.Context(), b.TempDir()
		options := hostsdk.Options{Database: url, DataDir: dir, ConfigFile: "testdata/keep.toml"}
		var db *database.DB
		if url == "sqlite" {
			db = must(database.OpenSQLite(ctx, dir))
		} else {
			db = must(database.OpenPostgres(ctx, url, "bench"))
		}
		defer db.Close()
		backendtest.FillRuns(b, db, 20_000)
		admin := open(b, "python", options).Client()
		count := func(query api.RunQuery) int {
			query.Limit = new(100)
			return len(must(admin.Runs(ctx, query)).Runs)
		}
		requests := map[string]func() bool{
			"page-ms":       func() bool { return count(api.RunQuery{}) == 100 },
			"member-ms":     func() bool { return count(api.RunQuery{Member: "m7"}) == 100 },
			"time-ms":       func() bool { return count(api.RunQuery{Until: time.Now().Add(-32 * time.Minute)}) == 100 },
			"search-ms":     func() bool { return count(api.RunQuery{Text: "ORDER-0."}) == 1 },
			"logs-ms":       func() bool { return len(must(admin.Logs(ctx, api.LogQuery{})).Entries) == 50 },
			"log-search-ms": func() bool { return len(must(admin.Logs(ctx, api.LogQuery{Text: "order 0"})).Entries) == 1 },
			"charts-ms":     func() bool { return must(admin.Stats(ctx, 0)).Ops[0].Total.Calls == 20_000 },
		}
		took := map[string][]float64{}
		for b.Loop() {
			for name, request := range requests {
				start := time.Now()
				if !request() {
					b.Fatalf("%s: the answer is wrong", name)
				}
				took[name] = append(took[name], millis(time.Since(start)))
			}
		}
		for name, times := range took {
			b.ReportMetric(median(times), name)
		}
		b.ReportMetric(0, "ns/op")
	})
}
