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
			"X-Slack-Signature": {signature}, "X-Slack-Request-Timestamp": {timestamp},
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

// The example in Slack's documentation.
func TestSlack(t *testing.T) {
	const secret, body = "8f742231b10e8888abcd99yyyzzz85a5", "token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow" +
		"&channel_id=G8PSS9T3V&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=" +
		"&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN" +
		"&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c"
	slack, signedAt := Schemes[Slack], time.Unix(1531420618, 0)
	header := http.Header{
		"X-Slack-Request-Timestamp": {"1531420618"},
		"X-Slack-Signature":         {"v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503"},
	}
	if err := slack.Verify(header, []byte(body), secret, signedAt); err != nil {
		t.Error(err)
	}
	if slack.Verify(header, []byte(body+"&"), secret, signedAt) == nil || slack.Verify(header, []byte(body), secret, signedAt.Add(time.Hour)) == nil {
		t.Error("it accepts a forgery or a replay")
	}
	if id := slack.Delivery(header, []byte(`{"event_id": "Ev1"}`)); id != "Ev1" {
		t.Errorf("the delivery is %q", id)
	}
	if answer := slack.Handshake(header, []byte(`{"type": "url_verification", "challenge": "c"}`)); string(answer) != `{"challenge":"c"}` {
		t.Errorf("the challenge gets %s", answer)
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
		svix := http.Header{"Svix-Id": {c.id}, "Svix-Timestamp": {c.timestamp}, "Svix-Signature": {"v1," + signature}}
		for _, header := range []http.Header{header, svix} {
			err := Schemes["standard"].Verify(header, []byte(body), c.secret, time.Unix(1614265330, 0))
			if (err == nil) != (c.wantErr == "") || err != nil && !strings.Contains(err.Error(), c.wantErr) {
				t.Errorf("%s: got %v; want %q", c.name, err, c.wantErr)
			}
			if id := Schemes["standard"].Delivery(header, nil); id != c.id {
				t.Errorf("%s: the delivery is %q", c.name, id)
			}
		}
	}
}
