package records

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tierhost/tierhost/records/database"
)

func fill(t testing.TB, count int) *Store {
	s := newStore(t)
	err := s.db.Write(t.Context(), func(tx database.Tx) (err error) {
		for i := 0; i < count && err == nil; i++ {
			data := fmt.Sprintf(`{"half":%d,"n":%d,"rare":%d}`, i%2, i/3, i%(count/10))
			err = tx.Exec("INSERT INTO records VALUES ($1, $2, $3, $4, 1, $5, $6)", notes.args(fmt.Appendf(nil, "%06d", i), len(data), data)...)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestPagesReadTheIndexAndNotTheCollection(t *testing.T) {
	s := fill(t, 3000)
	for _, c := range []struct {
		where, sort, want string
		sorts             bool // Whether SQLite may sort, which it does only for a filter's few matches.
	}{
		{`null`, "-n", "[002997 002998 002999]", false},
		{`{"half":1}`, "", "[000001 000003 000005]", false},
		{`{"half":1}`, "n", "[000001 000003 000005]", false},
		{`{"half":1}`, "-n", "[002997 002999 002995]", false},
		{`{"half":1,"rare":7}`, "", "[000007 000307 000607]", false},
		{`{"half":1,"rare":7}`, "-n", "[002707 002407 002107]", true},
	} {
		query := Query{Where: []byte(c.where), Sort: c.sort, Limit: 3}
		page, err := s.Query(t.Context(), notes, query)
		if err != nil || fmt.Sprint(ids(page.Records)) != c.want {
			t.Fatalf("%s by %q: %v, %v; want %s", c.where, c.sort, ids(page.Records), err, c.want)
		}

		query.After = page.NextCursor
		q, _ := newSearch(notes, query)
		narrow, _ := q.narrowestFilterFirst(s.db.Direct())
		for _, span := range q.spansAfter(q.after) {
			sql, args := q.spanSQL(span, narrow, 3)
			var steps []string
			var step string
			err := s.db.Direct().Each("EXPLAIN QUERY PLAN "+sql, args, []any{new(int), new(int), new(int), &step}, func() error {
				steps = append(steps, step)
				return nil
			})
			plan := strings.Join(steps, "\n")
			if err != nil || !strings.Contains(steps[0], "field=? AND rank=? AND sort_key") || !c.sorts && strings.Contains(plan, "TEMP B-TREE") {
				t.Errorf("%s by %q: %v\n%s", c.where, c.sort, err, plan)
			}
			for _, inner := range steps[1:] {
				if !strings.Contains(inner, "id=?") && !strings.Contains(inner, "TEMP B-TREE") {
					t.Errorf("%s by %q joins without the id:\n%s", c.where, c.sort, plan)
				}
			}
		}
	}
}

func BenchmarkSortedFilteredPage(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			s, query := fill(b, count), Query{Where: []byte(`{"half":1}`), Sort: "-n", Limit: 100}
			run := func() {
				if page, err := s.Query(b.Context(), notes, query); err != nil || len(page.Records) != 100 {
					b.Fatal(len(page.Records), err)
				}
			}
			run() // Builds the index.
			for b.Loop() {
				run()
			}
		})
	}
}
