package records

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func fill(t testing.TB, count int) *Store {
	s := newStore(t)
	err := s.Import(t.Context(), func(restore Restore) (err error) {
		for i := 0; i < count && err == nil; i++ {
			data := fmt.Appendf(nil, `{"half":%d,"n":%d,"rare":%d,"tags":["all","t%[3]d"]}`, i%2, i/3, i%(count/10))
			err = restore(notes, Record{ID: fmt.Sprintf("%06d", i), Data: data}, roomy)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestPagesReadTheIndexAndNotTheCollection(t *testing.T) {
	s, keyRange := fill(t, 3000), regexp.MustCompile(`field=\? AND (rank=\? AND \(?sort_key|term=\? AND id>)`)
	for _, c := range []struct{ where, sort, want string }{
		{`null`, "-n", "[002997 002998 002999]"},
		{`{"half":1}`, "", "[000001 000003 000005]"},
		{`{"half":1}`, "n", "[000001 000003 000005]"},
		{`{"half":1}`, "-n", "[002997 002999 002995]"},
		{`{"half":1,"rare":7}`, "", "[000007 000307 000607]"},
		{`{"half":1,"rare":7}`, "-n", "[002707 002407 002107]"},
		{`{"tags":["t7"]}`, "", "[000007 000307 000607]"},
		{`{"half":1,"tags":["all","t7"]}`, "-n", "[002707 002407 002107]"},
	} {
		query := Query{Where: []byte(c.where), Sort: c.sort, Limit: 3}
		page, err := s.Query(t.Context(), notes, query)
		if err != nil || fmt.Sprint(ids(page.Records)) != c.want {
			t.Fatalf("%s by %q: %v, %v; want %s", c.where, c.sort, ids(page.Records), err, c.want)
		}

		query.After = page.NextCursor
		q, _ := newSearch(notes, query)
		for _, statement := range q.statementsAfter(q.after) {
			var steps []string
			var step string
			sql := statement.sql("id", 3)
			err := s.db.Direct().Each("EXPLAIN QUERY PLAN "+sql, statement.args, []any{new(int), new(int), new(int), &step}, func() error {
				steps = append(steps, step)
				return nil
			})
			plan := strings.Join(steps, "\n")
			if err != nil || !keyRange.MatchString(steps[0]) || strings.Contains(plan, "TEMP B-TREE") {
				t.Errorf("%s by %q: %v\n%s", c.where, c.sort, err, plan)
			}
			for _, inner := range steps[1:] {
				if strings.Contains(inner, "record_") && !strings.Contains(inner, "id=?") {
					t.Errorf("%s by %q tests a filter without the id:\n%s", c.where, c.sort, plan)
				}
			}
		}
	}
}

func TestTheStoredTermsNeverChange(t *testing.T) {
	got := fmt.Sprint(termsOf([]byte(`{"a":[1,1.0,{"b":"é"}],"c":null}`)))
	if want := "[-6868065930056831340 2472282569063723320 5873115982713345127]"; got != want {
		t.Errorf("got %s; want %s", got, want)
	}
}

// The property tests have too few records for the plans of filters with many matches.
func TestRangesAndPrefixesWithManyMatches(t *testing.T) {
	s := fill(t, 3000)
	for _, c := range []struct {
		where, within, prefix, sort, want string
		count                             int64
	}{
		{`null`, `{"n":{"gt":99}}`, "", "n", "[000300 000301 000302 000303]", 2700},
		{`null`, `{"n":{"lte":900}}`, "", "-n", "[002700 002701 002702 002697]", 2703},
		{`null`, `{"n":{"gt":99}}`, "", "", "[000300 000301 000302 000303]", 2700},
		{`null`, `{"n":{"gt":99}}`, "", "-rare", "[000599 000899 001199 001499]", 2700},
		{`{"half":1}`, `{"n":{"gt":99}}`, "", "", "[000301 000303 000305 000307]", 1350},
		{`{"tags":["all"]}`, `{"n":{"gt":99}}`, "001", "", "[001000 001001 001002 001003]", 1000},
		{`{"half":1}`, `null`, "001", "-n", "[001999 001995 001997 001993]", 500},
		{`null`, `{"n":{"gt":""}}`, "", "n", "[]", 0},
	} {
		query := Query{Where: []byte(c.where), Range: []byte(c.within), Prefix: c.prefix, Sort: c.sort, Limit: 2}
		var got []string
		for range 2 {
			page, err := s.Query(t.Context(), notes, query)
			if err != nil {
				t.Fatal(err)
			}
			got, query.After = append(got, ids(page.Records)...), page.NextCursor
		}
		if count, err := s.Count(t.Context(), notes, query); fmt.Sprint(got) != c.want || count != c.count {
			t.Errorf("%+v: got %v of %d, %v", c, got, count, err)
		}
	}
}
