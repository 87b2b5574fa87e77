package hostsdk_test

import (
	"net/http"
	"slices"
	"testing"
	"time"
)

const keyedTemplates = templates + `,
	{"name": "brief", "method": "POST", "url": "$URL/brief", "body": {"cents": "{cents}"},
	 "idempotency_header": "Idempotency-Key", "idempotency_window": "1h"},
	{"name": "search", "method": "POST", "url": "$URL/search", "body": {"cents": "{cents}"},
	 "idempotency_header": "Idempotency-Key", "safety": "read"}`

// expectKeys compares the requests' idempotency keys with a pattern, in which equal keys have the same letter
// and "-" is none.
func (o *outside) expectKeys(want string) {
	o.Helper()
	seen, _ := o.requests()
	got, distinct := "", []string{""}
	for _, r := range seen {
		key := r.Header.Get("Idempotency-Key")
		if !slices.Contains(distinct, key) {
			distinct = append(distinct, key)
		}
		got += string("-abcdefg"[slices.Index(distinct, key)])
	}
	if got != want {
		o.Errorf("the keys are %s, of %q; want %s", got, distinct, want)
	}
}

func TestOnlyADefiniteRefusalChangesTheKey(t *testing.T) {
	t.Parallel()
	o := newOutside(t, "python", keyedTemplates)
	for _, c := range []struct {
		keys          string
		first, second http.HandlerFunc
	}{
		{"abc", status(402), status(429)},
		{"abb", status(402), status(500)},
		{"aaa", status(500), status(402)},
		{"aaa", status(409), hangUp},
	} {
		o.will(c.first, c.second)
		o.expectRun(o.flow(pay("keyed", `, "fails": 2`)), "completed", numbered(3), "*")
		o.expectKeys(c.keys)
	}
	o.will()
	o.expectRun(o.flow(pay("search", `, "fails": 1`)), "completed", numbered(2), "*")
	o.expectKeys("--")
}

func TestARedirectThatAsksForTheRequestAgainIsNotApplied(t *testing.T) {
	t.Parallel()
	o := newOutside(t, "python", templates)
	for code, sent := range map[int]int{302: 1, 303: 1, 307: 2, 308: 2} {
		o.will(status(code))
		run, _ := o.finish(o.flow(pay("pay", `, "fails": 1`)))
		if seen, _ := o.requests(); run.Status != "completed" || len(seen) != sent {
			t.Errorf("after a %d the run is %s, with %d requests; want %d", code, run.Status, len(seen), sent)
		}
	}
}

func TestAWriteInDoubtIsNotSentAgainOnceItsKeyIsForgotten(t *testing.T) {
	t.Parallel()
	o := newOutside(t, "python", keyedTemplates)
	for template, window := range map[string]time.Duration{"keyed": 24 * time.Hour, "brief": time.Hour} {
		// The second attempt is within the window. The third is within it only if that began again with the second.
		backoff := (window * 6 / 10).String()
		o.will(hangUp, hangUp)
		id := o.flow(pay(template, `, "retry": {"backoff": "fixed", "base": "`+backoff+`"}`))
		o.inReview(id, `"kind":"in_doubt"`, "idempotency_window")
		o.expectKeys("aa")
		o.resolve(id, `{"outcome": "not_applied"}`, 200)
		o.expectRun(id, "completed", numbered(3), "*")
		o.expectKeys("aab")
	}
}
