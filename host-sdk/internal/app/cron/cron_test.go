package cron

import (
	"strings"
	"testing"
	"time"
)

func TestSlotsAcrossDaylightSaving(t *testing.T) {
	for _, c := range []struct{ line, zone, after, want string }{
		{"30 2 * * *", "Europe/Paris", "2030-03-30T00:00:00Z", "03-30 02:30+01, 03-31 03:00+02, 04-01 02:30+02"},
		{"0,30 2 * * *", "Europe/Paris", "2030-03-31T00:00:00Z", "03-31 03:00+02, 04-01 02:00+02, 04-01 02:30+02"},
		{"30 2 * * *", "Europe/Paris", "2030-10-26T00:00:00Z", "10-26 02:30+02, 10-27 02:30+02, 10-28 02:30+01"},
		{"30 2 * * *", "Europe/Paris", "2030-10-27T01:10:00Z", "10-28 02:30+01, 10-29 02:30+01, 10-30 02:30+01"},
		{"30 * * * *", "Europe/Paris", "2030-10-27T00:00:00Z", "10-27 02:30+02, 10-27 02:30+01, 10-27 03:30+01"},
		{"30 * * * *", "Europe/Paris", "2030-03-31T00:00:00Z", "03-31 01:30+01, 03-31 03:30+02, 03-31 04:30+02"},
		{"@daily", "America/Santiago", "2030-09-07T00:00:00Z", "09-07 00:00-04, 09-08 01:00-03, 09-09 00:00-03"},
		{"0 9 * * MON", "", "2030-01-01T00:00:00Z", "01-07 09:00+00, 01-14 09:00+00, 01-21 09:00+00"},
	} {
		zone, _ := LoadZone(c.zone)
		schedule, err := Parse(c.line, zone)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		slot, _ := time.Parse(time.RFC3339, c.after)
		for range 3 {
			slot = schedule.Next(slot)
			got = append(got, slot.In(zone).Format("01-02 15:04-07"))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s after %s: %q; want %s", c.line, c.after, got, c.want)
		}
	}
	for _, line := range []string{"", "* * * *", "61 * * * *", "0 0 30 2 *", "TZ=UTC", "*/0 * * * *"} {
		if _, err := Parse(line, time.UTC); err == nil {
			t.Errorf("%q was accepted", line)
		}
	}
}

func FuzzSchedules(f *testing.F) {
	for _, seed := range []string{
		"*/5 * * * *", "30 2 * * 0", "@every 1ms", "0 0 30 2 *", "TZ=", "CRON_TZ=UTC", "@daily",
	} {
		f.Add(seed)
	}
	paris, _ := LoadZone("Europe/Paris")
	f.Fuzz(func(t *testing.T, line string) {
		now := time.Date(2030, 3, 31, 0, 59, 0, 0, time.UTC)
		if schedule, err := Parse(line, paris); err == nil && !schedule.Next(now).After(now) {
			t.Errorf("%q is next due at %v", line, schedule.Next(now))
		}
	})
}
