package journal

import (
	"testing"
	"time"

	"github.com/tierhost/tierhost/records/canon"
)

func FuzzDurations(f *testing.F) {
	for _, seed := range []string{`"1h30m"`, `"1.5s 20ms"`, `"1w"`, `0.5`, `-0`, `1e999`, `"999999999999999999999d"`, `"1m1"`, `null`, `[]`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		args, err := canon.Normalize([]byte(`{"d":`+value+`}`), 4)
		if err != nil {
			t.Skip()
		}
		got, err := readDuration(args, "d")
		if err == nil && (got < 0 != canon.IsNull(canon.Member(args, "d")) || got > 3650*24*time.Hour) {
			t.Errorf("%s is %v", value, got)
		}
		// Where Go reads it too, the two agree, to within what a float64 loses.
		text, _ := canon.String(canon.Member(args, "d"))
		if want, goErr := time.ParseDuration(text); err == nil && goErr == nil && (got-want).Abs() > time.Microsecond {
			t.Errorf("%s is %v; want %v", value, got, want)
		}
	})
}
