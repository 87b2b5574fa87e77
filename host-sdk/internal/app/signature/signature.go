// Package signature verifies the signatures of webhook deliveries. To support another sender, add it to [Schemes].
package signature

import (
	"cmp"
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
	// Handshake returns the JSON answer if the sender is only testing the webhook, and otherwise nil. It may be nil itself.
	Handshake func(header http.Header, body []byte) []byte
}

// Slack is the name of Slack's scheme.
const Slack = "slack"

// Schemes maps the names used in the manifest to their schemes.
var Schemes = map[string]Scheme{
	"github":   {Verify: verifyGitHub, Delivery: gitHubDelivery, Handshake: gitHubPing},
	"stripe":   {Verify: verifyStripe, Delivery: stripeEvent},
	"standard": {Verify: verifyStandard, Delivery: standardDelivery},
	Slack:      {Verify: verifySlack, Delivery: slackEvent, Handshake: slackChallenge},
}

var (
	errSignature = errors.New("its signature is missing or wrong")
	errTimestamp = errors.New("its timestamp is missing, or over 5 minutes from now")
	errSecret    = errors.New("the secret that is set for it is not whsec_ and base64")
)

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

func gitHubDelivery(header http.Header, _ []byte) string { return header.Get("X-GitHub-Delivery") }

func gitHubPing(header http.Header, _ []byte) []byte {
	if header.Get("X-GitHub-Event") != "ping" {
		return nil
	}
	return []byte("{}")
}

func verifySlack(header http.Header, body []byte, secret string, now time.Time) error {
	timestamp := header.Get("X-Slack-Request-Timestamp")
	want := "v0=" + hex.EncodeToString(sign([]byte(secret), "v0:"+timestamp+":", body))
	if err := match(want, header.Get("X-Slack-Signature")); err != nil {
		return err
	}
	return checkTime(timestamp, now)
}

func slackEvent(_ http.Header, body []byte) string {
	var event struct {
		ID string `json:"event_id"`
	}
	_ = json.Unmarshal(body, &event) // Commands and interactions are forms. They have no id, and Slack sends them once.
	return event.ID
}

func slackChallenge(_ http.Header, body []byte) []byte {
	var event struct{ Type, Challenge string }
	if json.Unmarshal(body, &event) != nil || event.Type != "url_verification" {
		return nil
	}
	answer, _ := json.Marshal(map[string]string{"challenge": event.Challenge}) // Strings always encode.
	return answer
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

// standardHeader also finds a header under the name that Svix gives it.
func standardHeader(header http.Header, name string) string {
	return cmp.Or(header.Get("webhook-"+name), header.Get("svix-"+name))
}

func standardDelivery(header http.Header, _ []byte) string { return standardHeader(header, "id") }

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
	timestamp := standardHeader(header, "timestamp")
	signatures := strings.Fields(standardHeader(header, "signature"))
	if len(signatures) == 0 {
		return errSignature
	}
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if err != nil {
		return errTimestamp
	}
	want, err := webhook.Sign(standardHeader(header, "id"), time.Unix(seconds, 0), body)
	if err != nil {
		return err
	}
	if err := match(want, signatures...); err != nil {
		return err
	}
	return checkTime(timestamp, now)
}
