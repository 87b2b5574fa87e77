package trigger

import (
	"net/http"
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
		schedule, err := ParseSchedule(c.line, zone)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for slot, _ := time.Parse(time.RFC3339, c.after); len(got) < 3; got = append(got, slot.In(zone).Format("01-02 15:04-07")) {
			slot = schedule.Next(slot)
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s after %s: %q; want %s", c.line, c.after, got, c.want)
		}
	}
	for _, line := range []string{"", "* * * *", "61 * * * *", "0 0 30 2 *", "TZ=UTC", "*/0 * * * *"} {
		if _, err := ParseSchedule(line, time.UTC); err == nil {
			t.Errorf("%q was accepted", line)
		}
	}
}

func TestSignatures(t *testing.T) {
	signedAt := time.Unix(1614265330, 0)
	for name, c := range map[string]struct {
		secret, body, delivery string
		header                 http.Header
	}{
		// The example in GitHub's documentation.
		"github": {"It's a Secret to Everybody", "Hello, World!", "d", http.Header{
			"X-Hub-Signature-256": {"sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}, "X-Github-Delivery": {"d"}}},
		// Made by generateTestHeaderString in Stripe's library for Node, with a second signature as during a change of secret.
		"stripe": {"whsec_example", "{ \"id\":\t\"evt_1\" }\n", "evt_1", http.Header{"Stripe-Signature": {"t=1614265330,v1=2b0ac1dcc55cf38d8b847402274a07e061582278cbf0af817e81c6ccac99c9dc,v1=00"}}},
		// The example that the libraries of Standard Webhooks are tested with.
		"standard": {"whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", `{"test": 2432232314}`, "msg_p5jXN8AQM9LWM0D4loKWxJek", http.Header{
			"Webhook-Id": {"msg_p5jXN8AQM9LWM0D4loKWxJek"}, "Webhook-Timestamp": {"1614265330"},
			"Webhook-Signature": {"v1,b2xk v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="}}},
	} {
		scheme, body := Schemes[name], []byte(c.body)
		if err := scheme.Verify(c.header, body, c.secret, signedAt.Add(5*time.Minute)); err != nil || scheme.Delivery(c.header, body) != c.delivery {
			t.Errorf("%s: %v, delivery %q", name, err, scheme.Delivery(c.header, body))
		}
		if scheme.Verify(c.header, append(body, ' '), c.secret, signedAt) == nil || scheme.Verify(c.header, body, "whsec_AAAA", signedAt) == nil ||
			scheme.Verify(http.Header{}, body, c.secret, signedAt) == nil {
			t.Errorf("%s takes a forgery", name)
		}
		for _, skew := range []time.Duration{301 * time.Second, -301 * time.Second} {
			if err := scheme.Verify(c.header, body, c.secret, signedAt.Add(skew)); (err == nil) != (name == "github") {
				t.Errorf("%s after %v: %v", name, skew, err)
			}
		}
	}
}
