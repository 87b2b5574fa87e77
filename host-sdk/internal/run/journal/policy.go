package journal

import (
	"cmp"
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/records/canon"
)

const (
	day             = 24 * time.Hour
	maxDuration     = 3650 * day
	defaultAttempts = 3
	maxAttempts     = 1000
	// jitter is the largest fraction that is randomly added to a backoff.
	jitter = 0.25
)

var (
	units = map[string]time.Duration{
		"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": day, "w": 7 * day,
	}
	durationPart = regexp.MustCompile(`(\d+(?:\.\d+)?)(ms|[smhdw]) ?`)
	durationText = regexp.MustCompile(`^(?:` + durationPart.String() + `)+$`)
)

// duration reads a member that is a number of ms, or a text such as "1h30m". It returns -1 if that is absent.
func duration(args jsonobject.Object, name string) (time.Duration, error) {
	value, total := args.Value(name), math.NaN()
	text, _ := canon.String(value)
	switch {
	case canon.IsNull(value):
		return -1, nil
	case canon.KindOf(value) == canon.KindNumber:
		millis, _ := strconv.ParseFloat(string(value), 64) // Out of range it is infinite.
		total = millis * float64(time.Millisecond)
	case durationText.MatchString(text):
		total = 0
		for _, part := range durationPart.FindAllStringSubmatch(text, -1) {
			count, _ := strconv.ParseFloat(part[1], 64)
			total += count * float64(units[part[2]])
		}
	}
	if total >= 0 && total <= float64(maxDuration) {
		return time.Duration(math.Ceil(total)), nil
	}
	return 0, errcode.BadRequest(
		`%s %.50s is not a duration; give a number of ms, `+
			`or a text such as "1h30m" in ms, s, m, h, d and w, up to ten years`, name, value)
}

// A policy says how often and for how long a step, and its undo, are attempted.
type policy struct {
	attempts  int
	fixed     bool
	base, max time.Duration
	timeout   time.Duration // Not positive for none.
}

func readPolicy(options jsonobject.Object) (policy, error) {
	retry, retryErr := options.Options("retry", "max_attempts", "backoff", "base", "max")
	attempts, attemptsErr := retry.Integer("max_attempts")
	backoff, backoffErr := retry.String("backoff")
	base, baseErr := duration(retry, "base")
	most, maxErr := duration(retry, "max")
	timeout, timeoutErr := duration(options, "timeout")
	p := policy{attempts: defaultAttempts, fixed: backoff == "fixed", base: base, max: most, timeout: timeout}
	if attempts != nil {
		p.attempts = int(*attempts)
	}
	if base < 0 {
		p.base = time.Second
	}
	if most < 0 {
		p.max = max(time.Hour, base)
	}
	switch err := cmp.Or(retryErr, attemptsErr, backoffErr, baseErr, maxErr, timeoutErr); {
	case err != nil:
		return p, err
	case p.attempts < 1 || p.attempts > maxAttempts:
		return p, errcode.BadRequest("max_attempts must be from 1 to %d", maxAttempts)
	case backoff != "" && backoff != "fixed" && backoff != "exponential":
		return p, errcode.BadRequest(`backoff must be "exponential" or "fixed", not %.50q`, backoff)
	}
	return p, nil
}

// backoff returns the delay after a number of failures.
func (p policy) backoff(failures int) time.Duration {
	delay := float64(p.base) * (1 + jitter*rand.Float64())
	if !p.fixed {
		delay = math.Ldexp(delay, failures-1)
	}
	return time.Duration(min(delay, float64(p.max)))
}
