// Package signature verifies the signatures of webhook deliveries. To support another sender, add it to [Schemes].
package signature

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// tolerance is how far a signed timestamp may be from now, in either direction.
const tolerance = 5 * time.Minute

// A Scheme describes how one kind of sender signs and identifies its deliveries.
type Scheme struct {
	// Verify checks the signature of the raw body, and any signed timestamp against now.
	Verify func(header http.Header, body []byte, secret string, now time.Time) error
	// Delivery returns the id that stays the same when a delivery is repeated, or "".
	Delivery func(header http.Header, body []byte) string
}

// Schemes maps the names used in the manifest to their schemes.
var Schemes = map[string]Scheme{
	"github":   {verifyGitHub, idInHeader("X-GitHub-Delivery")},
	"stripe":   {verifyStripe, stripeEvent},
	"standard": {verifyStandard, idInHeader(standardwebhooks.HeaderWebhookID)},
}

var (
	errSignature = errors.New("its signature is missing or wrong")
	errTimestamp = errors.New("its timestamp is missing, or over 5 minutes from now")
	errSecret    = errors.New("the secret that is set for it is not whsec_ and base64")
)

func idInHeader(name string) func(http.Header, []byte) string {
	return func(header http.Header, _ []byte) string { return header.Get(name) }
}

func sign(key []byte, prefix string, body []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(prefix))
	mac.Write(body)
	return mac.Sum(nil)
}

func match(want string, given ...string) error {
	if slices.ContainsFunc(given, func(s string) bool { return hmac.Equal([]byte(s), []byte(want)) }) {
		return nil
	}
	return errSignature
}

func checkTime(timestamp string, now time.Time) error {
	seconds, err := strconv.ParseInt(timestamp, 10, 40)
	if err != nil || now.Sub(time.Unix(seconds, 0)).Abs() > tolerance {
		return errTimestamp
	}
	return nil
}

func verifyGitHub(header http.Header, body []byte, secret string, _ time.Time) error {
	return match("sha256="+hex.EncodeToString(sign([]byte(secret), "", body)), header.Get("X-Hub-Signature-256"))
}

func verifyStripe(header http.Header, body []byte, secret string, now time.Time) error {
	fields, timestamp := strings.Split(header.Get("Stripe-Signature"), ","), ""
	for i, field := range fields {
		fields[i] = strings.TrimSpace(field)
		if value, ok := strings.CutPrefix(fields[i], "t="); ok {
			timestamp = value
		}
	}
	if err := match("v1="+hex.EncodeToString(sign([]byte(secret), timestamp+".", body)), fields...); err != nil {
		return err
	}
	return checkTime(timestamp, now)
}

func stripeEvent(_ http.Header, body []byte) string {
	var event struct{ ID string }
	_ = json.Unmarshal(body, &event) // Without an id, a repeated delivery cannot be recognized.
	return event.ID
}

// verifyStandard has the library compute the expected signature. The library's own Verify does not fit:
// it reads the system clock, and it rejects a delivery that has no id.
func verifyStandard(header http.Header, body []byte, secret string, now time.Time) error {
	// NewWebhook would reject a secret without padding.
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(secret, "whsec_"), "="))
	if err != nil {
		return errSecret
	}
	webhook, err := standardwebhooks.NewWebhookRaw(key)
	if err != nil {
		return errSecret
	}
	timestamp := header.Get(standardwebhooks.HeaderWebhookTimestamp)
	signatures := strings.Fields(header.Get(standardwebhooks.HeaderWebhookSignature))
	if len(signatures) == 0 {
		return errSignature
	}
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if err != nil {
		return errTimestamp
	}
	want, err := webhook.Sign(header.Get(standardwebhooks.HeaderWebhookID), time.Unix(seconds, 0), body)
	if err != nil {
		return err
	}
	if err := match(want, signatures...); err != nil {
		return err
	}
	return checkTime(timestamp, now)
}
