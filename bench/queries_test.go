package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/backendtest"
	"github.com/tierhost/tierhost/records/database"
)

// BenchmarkQueries queries records that have just been imported, beside another app's on PostgreSQL.
func BenchmarkQueries(b *testing.B) {
	notes := records.Collection{Name: "notes"}
	for _, count := range []int{20_000, 200_000} {
		for _, name := range []string{"sqlite", "postgres"} {
			b.Run(fmt.Sprint(count, "/", name), func(b *testing.B) {
				db := openDatabase(b, name)
				if db.Shared() {
					backendtest.Fill(b, db.ForApp("other"), notes, 40_000)
				}
				backendtest.Fill(b, db, notes, count)
				store := records.NewStore(db)
				timed := func(query records.Query) float64 {
					start := time.Now()
					if page := must(store.Query(b.Context(), notes, query)); len(page.Records) != query.Limit {
						panic(fmt.Sprint(len(page.Records), " records"))
					}
					return millis(time.Since(start))
				}

				built := make(chan float64, 1)
				go func() { built <- timed(records.Query{Sort: "n", Limit: 1}) }()
				var longestWrite time.Duration
				for ; len(built) == 0; time.Sleep(10 * time.Millisecond) {
					start := time.Now()
					must(store.Put(b.Context(), notes, "busy", []byte("{}"), nil, records.Limits{DocumentBytes: 2, QuotaBytes: 1 << 30}))
					longestWrite = max(longestWrite, time.Since(start))
				}

				queries := map[string]records.Query{
					"page-ms":        {Where: []byte(`{"half":1}`), Sort: "-n", Limit: 100},
					"scalar-ms":      {Where: []byte(`{"rare":7}`), Limit: 10},
					"tag-ms":         {Where: []byte(`{"tags":["t7"]}`), Limit: 10},
					"nested-ms":      {Where: []byte(`{"by":{"team":7}}`), Limit: 10},
					"two-filters-ms": {Where: []byte(`{"half":1,"rare":7}`), Sort: "-n", Limit: 10},
				}
				for _, query := range queries {
					timed(query) // Builds its indexes.
				}
				took := map[string][]float64{}
				for b.Loop() {
					for name, query := range queries {
						took[name] = append(took[name], timed(query))
					}
				}
				for name, times := range took {
					b.ReportMetric(median(times), name)
				}
				b.ReportMetric(<-built, "first-sort-ms")
				b.ReportMetric(millis(longestWrite), "longest-write-ms")
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

// BenchmarkRanges reads pages of 100 from the middle of a collection.
func BenchmarkRanges(b *testing.B) {
	notes := records.Collection{Name: "notes"}
	for _, count := range []int{2000, 200_000} {
		for _, name := range []string{"sqlite", "postgres"} {
			b.Run(fmt.Sprint(count, "/", name), func(b *testing.B) {
				db := openDatabase(b, name)
				backendtest.Fill(b, db, notes, count)
				store := records.NewStore(db)
				upperHalf := fmt.Appendf(nil, `{"n":{"gte":%d}}`, count/2)
				queries := map[string]records.Query{
					"sorted-ms":          {Range: upperHalf, Sort: "n"},
					"filtered-ms":        {Range: upperHalf, Sort: "-n", Where: []byte(`{"half":1}`)},
					"narrow-unsorted-ms": {Range: fmt.Appendf(nil, `{"n":{"gte":%d,"lt":%d}}`, count/2, count/2+200)},
					"wide-unsorted-ms":   {Range: upperHalf},
					"prefix-ms":          {Prefix: fmt.Sprintf("%06d", count/2)[:3]},
				}
				must(store.Query(b.Context(), notes, records.Query{Sort: "n", Where: []byte(`{"half":1}`), Limit: 1})) // Builds the indexes.
				took := map[string][]float64{}
				for b.Loop() {
					for name, query := range queries {
						start := time.Now()
						query.Limit = 100
						if page := must(store.Query(b.Context(), notes, query)); len(page.Records) != query.Limit {
							b.Fatal(name, len(page.Records))
						}
						took[name] = append(took[name], millis(time.Since(start)))
					}
					start := time.Now()
					must(store.Count(b.Context(), notes, records.Query{Range: upperHalf}))
					took["count-half-ms"] = append(took["count-half-ms"], millis(time.Since(start)))
				}
				for name, times := range took {
					b.ReportMetric(median(times), name)
				}
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}

func openDatabase(b *testing.B, name string) *database.DB {
	if name == "postgres" {
		return backendtest.StartPostgres(b).Open(b)()
	}
	return backendtest.SQLite(b)()
}
