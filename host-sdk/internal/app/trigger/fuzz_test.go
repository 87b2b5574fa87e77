package trigger

import (
	"net/http"
	"testing"
	"time"
)

// No header that was made without the secret passes.
func FuzzSignatures(f *testing.F) {
	for _, seed := range []string{"", "sha256=", "t=1700000000,v1=", "t=,v1=,v1==", "v1, v1,=", "t=9223372036854775807,v1=00"} {
		f.Add(seed, "1700000000", []byte(`{"id":"evt"}`))
	}
	f.Fuzz(func(t *testing.T, signature, timestamp string, body []byte) {
		header := http.Header{
			"X-Hub-Signature-256": {signature}, "Stripe-Signature": {signature}, "Webhook-Signature": {signature}, "Webhook-Timestamp": {timestamp}, "Webhook-Id": {"id"},
		}
		for name, scheme := range Schemes {
			if scheme.Delivery(header, body); scheme.Verify(header, body, "whsec_c2VjcmV0", time.Unix(1700000000, 0)) == nil {
				t.Errorf("%s passed", name)
			}
		}
	})
}

func FuzzSchedules(f *testing.F) {
	for _, seed := range []string{"*/5 * * * *", "30 2 * * 0", "@every 1ms", "0 0 30 2 *", "TZ=", "CRON_TZ=UTC", "@daily"} {
		f.Add(seed)
	}
	paris, _ := LoadZone("Europe/Paris")
	f.Fuzz(func(t *testing.T, line string) {
		now := time.Date(2030, 3, 31, 0, 59, 0, 0, time.UTC)
		if schedule, err := ParseSchedule(line, paris); err == nil && !schedule.Next(now).After(now) {
			t.Errorf("%q is next due at %v", line, schedule.Next(now))
		}
	})
}
