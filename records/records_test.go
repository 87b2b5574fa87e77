package records

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/database"
)

var (
	roomy = Limits{DocumentBytes: 8 << 20, QuotaBytes: 1 << 30}
	notes = Collection{Name: "notes"}
)

func newStore(t testing.TB) *Store {
	db, err := database.OpenSQLite(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return NewStore(db)
}

func put(t testing.TB, s *Store, id, data string) {
	t.Helper()
	if _, err := s.Put(t.Context(), notes, id, []byte(data), nil, roomy); err != nil {
		t.Fatal(err)
	}
}

func reasonOf(err error) Reason {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Reason
	}
	if err != nil {
		return -1
	}
	return 0
}

func TestPutChecksInOrder(t *testing.T) {
	s := newStore(t)
	tight := Limits{DocumentBytes: 10, QuotaBytes: 5}
	for _, c := range []struct {
		id, data string
		version  *int64
		want     Reason
	}{
		{" ", `"far too long"`, new(int64(9)), Invalid},
		{strings.Repeat("é", 100) + "x", `1`, nil, Invalid},
		{"a", `null`, new(int64(9)), Invalid},
		{"a", `"\u0000 and too long"`, nil, Invalid},
		{"a", `"\ud800"`, nil, Invalid},
		{"a", `"123456789"`, new(int64(9)), TooLarge},
		{"a", `"12345678"`, new(int64(9)), VersionConflict},
		{"a", `"1234"`, new(int64(0)), OverQuota},
		{"\u3000a\t", `"123"`, new(int64(0)), 0},
		{"a", `1`, new(int64(0)), VersionConflict},
		{"a", `1`, new(int64(-1)), VersionConflict},
		{"b", `1`, nil, OverQuota},
		{"a", `1234`, new(int64(1)), 0},
		{strings.Repeat("é", 100), `1`, nil, 0},
	} {
		if _, err := s.Put(t.Context(), notes, c.id, []byte(c.data), c.version, tight); reasonOf(err) != c.want {
			t.Errorf("put %.10q %s: %v; want reason %d", c.id, c.data, err, c.want)
		}
	}
	if got, err := s.Get(notes, "a"); err != nil || got.Version != 2 || string(got.Data) != "1234" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestQuotaIsPerPoolAndFreedByDelete(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	write := func(c Collection, id, data string, quota int64, want Reason) {
		t.Helper()
		if _, err := s.Put(ctx, c, id, []byte(data), nil, Limits{100, quota}); reasonOf(err) != want {
			t.Errorf("put %v %s: %v; want reason %d", c, id, err, want)
		}
	}
	write(notes, "a", "12345", 5, 0)
	write(Collection{Name: "tasks"}, "a", "1", 5, OverQuota)
	write(Collection{Owner: "ann", Name: "notes"}, "a", "12345", 5, 0)
	write(notes, "a", "1234", 1, 0) // Shrinking is allowed after the quota was lowered.
	if _, err := s.Delete(ctx, notes, "a", new(int64(1))); reasonOf(err) != VersionConflict {
		t.Errorf("delete with an old version: %v", err)
	}
	for _, want := range []bool{true, false} {
		if deleted, err := s.Delete(ctx, notes, "a", nil); err != nil || deleted != want {
			t.Errorf("deleted = %v, %v; want %v", deleted, err, want)
		}
	}
	write(notes, "b", "12345", 5, 0)
}

func cursorOf(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }

func TestCursorText(t *testing.T) {
	s := newStore(t)
	put(t, s, "<a>\"", `{"n":1.50e-7,"s":"é\n"}`)
	put(t, s, "b", `{"n":2,"s":"ü"}`)
	for sort, want := range map[string]string{
		"":      `{"s":"","d":"<a>\""}`,
		"n":     `{"s":"n","k":"0.00000015","d":"<a>\""}`,
		" s ":   `{"s":"s","k":"\"é\\n\"","d":"<a>\""}`,
		"-none": `{"s":"-none","d":"<a>\""}`,
	} {
		if page, err := s.Query(t.Context(), notes, Query{Sort: sort, Limit: 1}); err != nil || page.NextCursor != cursorOf(want) {
			t.Errorf("sort %q: %+v, %v; want the cursor %s", sort, page, err, want)
		}
	}
}

func TestBadQueries(t *testing.T) {
	s := newStore(t)
	good := cursorOf(`{"s":"v","k":"1","d":"a"}`)
	queries := []Query{
		{Limit: 0}, {Limit: 101}, {Limit: 1, Where: []byte(`[]`)}, {Limit: 1, Where: []byte(`""`)},
		{Limit: 1, Sort: "-"}, {Limit: 1, Sort: "a b"}, {Limit: 1, Sort: "é"}, {Limit: 1, Sort: strings.Repeat("f", 65)},
		{Limit: 1, Sort: "-v", After: good}, {Limit: 1, After: cursorOf(`{"s":"","k":"1","d":"a"}`)},
	}
	for _, cursor := range []string{
		good + "==", good[:8] + "\n" + good[8:], good[:len(good)-1] + "R", "A", cursorOf("null"), cursorOf("{\"s\":\"v\",\"d\":\"\xff\"}"),
		cursorOf(`{"s":"v"}`), cursorOf(`{"d":"a"}`), cursorOf(`{"s":"v","d":" "}`), cursorOf(`{"s":"v","d":1}`),
		cursorOf(`{"s":"v","k":1,"d":"a"}`), cursorOf(`{"s":"v","k":"[1]","d":"a"}`), cursorOf(`{"s":"v","k":"1 2","d":"a"}`),
		cursorOf(`{"s":"v","k":"\"` + strings.Repeat("x", 1023) + `\"","d":"a"}`),
		cursorOf(strings.Repeat(" ", 3060) + `{"s":"v","d":"a"}`),
	} {
		queries = append(queries, Query{Limit: 1, Sort: "v", After: cursor})
	}
	for _, query := range queries {
		if _, err := s.Query(t.Context(), notes, query); reasonOf(err) != Invalid {
			t.Errorf("%.200v: %v", fmt.Sprint(query), err)
		}
	}
	for _, cursor := range []string{good, cursorOf(`{"s":"v","k":null,"d":"a"}`), cursorOf(strings.Repeat(" ", 3055) + `{"s":"v","d":"a"}`)} {
		if _, err := s.Query(t.Context(), notes, Query{Limit: 1, Sort: "v", After: cursor}); err != nil {
			t.Errorf("%.50s: %v", cursor, err)
		}
	}
}

func TestTheLongestCursorWeIssueIsAccepted(t *testing.T) {
	s := newStore(t)
	put(t, s, strings.Repeat("\x01", 200), `{"v":`+string(canon.AppendString(nil, strings.Repeat(`\`, 511)))+`}`)
	put(t, s, "z", `{"v":"z"}`)
	first, err := s.Query(t.Context(), notes, Query{Sort: "v", Limit: 1})
	if err != nil || len(first.NextCursor) <= maxCursorChars {
		t.Fatalf("a cursor of %d characters, %v", len(first.NextCursor), err)
	}
	if next, err := s.Query(t.Context(), notes, Query{Sort: "v", Limit: 1, After: first.NextCursor}); err != nil || next.Records[0].ID != "z" {
		t.Fatalf("%+v, %v", next, err)
	}
}

func TestPageSize(t *testing.T) {
	s := newStore(t)
	for id, size := range map[string]int{"a": 2 << 20, "b": 2 << 20, "c": 3, "d": 5 << 20, "e": 3} {
		put(t, s, id, `"`+strings.Repeat("x", size-2)+`"`)
	}
	var got []string
	for query := (Query{Limit: 100}); ; {
		page, err := s.Query(t.Context(), notes, query)
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, strings.Join(ids(page.Records), ""))
		if query.After = page.NextCursor; query.After == "" {
			break
		}
	}
	if fmt.Sprint(got) != "[ab c d e]" {
		t.Errorf("pages %v", got)
	}
}

func ids(records []Record) (ids []string) {
	for _, record := range records {
		ids = append(ids, record.ID)
	}
	return ids
}
