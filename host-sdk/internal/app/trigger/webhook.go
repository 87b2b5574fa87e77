package trigger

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
)

// tolerance is how far a signed timestamp may be from now, either way.
const tolerance = 5 * time.Minute

// A Scheme is how one kind of sender signs and names its deliveries.
type Scheme struct {
	// Verify checks the raw body.
	Verify func(header http.Header, body []byte, secret string, now time.Time) error
	// Delivery gives the id that a redelivery repeats, or "".
	Delivery func(header http.Header, body []byte) string
}

// Schemes are by their name in the manifest.
var Schemes = map[string]Scheme{
	"github":   {verifyGitHub, func(header http.Header, _ []byte) string { return header.Get("X-GitHub-Delivery") }},
	"stripe":   {verifyStripe, stripeEvent},
	"standard": {verifyStandard, func(header http.Header, _ []byte) string { return header.Get("Webhook-Id") }},
}

func sign(key []byte, prefix string, body []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(prefix))
	mac.Write(body)
	return mac.Sum(nil)
}

func match(want string, given ...string) error {
	if slices.ContainsFunc(given, func(signature string) bool { return hmac.Equal([]byte(signature), []byte(want)) }) {
		return nil
	}
	return errors.New("its signature is missing or wrong")
}

func checkTime(timestamp string, now time.Time) error {
	seconds, err := strconv.ParseInt(timestamp, 10, 40)
	if err != nil || now.Sub(time.Unix(seconds, 0)).Abs() > tolerance {
		return errors.New("its timestamp is missing, or over 5 minutes from now")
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
	_ = json.Unmarshal(body, &event) // A body without an id has no redeliveries.
	return event.ID
}

func verifyStandard(header http.Header, body []byte, secret string, now time.Time) error {
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(secret, "whsec_"), "="))
	if err != nil {
		return errors.New("the secret that is set for it is not whsec_ and base64")
	}
	timestamp := header.Get("Webhook-Timestamp")
	want := "v1," + base64.StdEncoding.EncodeToString(sign(key, header.Get("Webhook-Id")+"."+timestamp+".", body))
	if err := match(want, strings.Fields(header.Get("Webhook-Signature"))...); err != nil {
		return err
	}
	return checkTime(timestamp, now)
}
