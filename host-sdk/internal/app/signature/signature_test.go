package signature

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"
	"time"
)

// No header that was made without the secret passes.
func FuzzSignatures(f *testing.F) {
	for _, seed := range []string{
		"", "sha256=", "t=1700000000,v1=", "t=,v1=,v1==", "v1, v1,=", "t=9223372036854775807,v1=00",
	} {
		f.Add(seed, "1700000000", []byte(`{"id":"evt"}`))
	}
	f.Fuzz(func(t *testing.T, signature, timestamp string, body []byte) {
		header := http.Header{
			"X-Hub-Signature-256": {signature}, "Stripe-Signature": {signature},
			"Webhook-Signature": {signature}, "Webhook-Timestamp": {timestamp}, "Webhook-Id": {"id"},
		}
		for name, scheme := range Schemes {
			scheme.Delivery(header, body)
			if scheme.Verify(header, body, "whsec_c2VjcmV0", time.Unix(1700000000, 0)) == nil {
				t.Errorf("%s passed", name)
			}
		}
	})
}

func TestSignatures(t *testing.T) {
	signedAt := time.Unix(1614265330, 0)
	for name, c := range map[string]struct {
		secret, body, delivery string
		header                 http.Header
	}{
		// The example in GitHub's documentation.
		"github": {"It's a Secret to Everybody", "Hello, World!", "d", http.Header{
			"X-Hub-Signature-256": {"sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"},
			"X-Github-Delivery":   {"d"}}},
		// Made by generateTestHeaderString in Stripe's library for Node.
		// The second signature is what a sender adds while it rotates its secret.
		"stripe": {"whsec_example", "{ \"id\":\t\"evt_1\" }\n", "evt_1", http.Header{
			"Stripe-Signature": {"t=1614265330,v1=2b0ac1dcc55cf38d8b847402274a07e061582278cbf0af817e81c6ccac99c9dc,v1=00"}}},
		// The example that the libraries of Standard Webhooks are tested with.
		"standard": {"whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", `{"test": 2432232314}`,
			"msg_p5jXN8AQM9LWM0D4loKWxJek", http.Header{
				"Webhook-Id": {"msg_p5jXN8AQM9LWM0D4loKWxJek"}, "Webhook-Timestamp": {"1614265330"},
				"Webhook-Signature": {"v1,b2xk v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="}}},
	} {
		scheme, body := Schemes[name], []byte(c.body)
		err := scheme.Verify(c.header, body, c.secret, signedAt.Add(5*time.Minute))
		if err != nil || scheme.Delivery(c.header, body) != c.delivery {
			t.Errorf("%s: %v, delivery %q", name, err, scheme.Delivery(c.header, body))
		}
		if scheme.Verify(c.header, append(body, ' '), c.secret, signedAt) == nil ||
			scheme.Verify(c.header, body, "whsec_AAAA", signedAt) == nil ||
			scheme.Verify(http.Header{}, body, c.secret, signedAt) == nil {
			t.Errorf("%s accepts a forgery", name)
		}
		for _, skew := range []time.Duration{301 * time.Second, -301 * time.Second} {
			if err := scheme.Verify(c.header, body, c.secret, signedAt.Add(skew)); (err == nil) != (name == "github") {
				t.Errorf("%s after %v: %v", name, skew, err)
			}
		}
	}
}

func TestStandardWebhooks(t *testing.T) {
	const key, body = "a 16-byte secret", "{}" // Its base64 ends in padding.
	padded := base64.StdEncoding.EncodeToString([]byte(key))
	for _, c := range []struct{ name, secret, id, timestamp, wantErr string }{
		{"a padded secret", "whsec_" + padded, "id", "1614265330", ""},
		{"an unpadded secret", "whsec_" + strings.TrimRight(padded, "="), "id", "1614265330", ""},
		{"no prefix", padded, "id", "1614265330", ""},
		{"no id", padded, "", "1614265330", ""},
		{"a date as the timestamp", padded, "id", "2021-02-25", "its timestamp is missing"},
		{"a secret that is not base64", "whsec_?", "id", "1614265330", "not whsec_ and base64"},
		{"an empty key", "whsec_", "id", "1614265330", "not whsec_ and base64"},
	} {
		signature := base64.StdEncoding.EncodeToString(sign([]byte(key), c.id+"."+c.timestamp+".", []byte(body)))
		header := http.Header{
			"Webhook-Id": {c.id}, "Webhook-Timestamp": {c.timestamp}, "Webhook-Signature": {"v1," + signature},
		}
		err := Schemes["standard"].Verify(header, []byte(body), c.secret, time.Unix(1614265330, 0))
		if (err == nil) != (c.wantErr == "") || err != nil && !strings.Contains(err.Error(), c.wantErr) {
			t.Errorf("%s: got %v; want %q", c.name, err, c.wantErr)
		}
	}
}
