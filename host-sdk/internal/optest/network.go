package optest

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/tierhost/tierhost/host-sdk/internal/capability/web"
)

// A network serves a case's canned answers, without making any connection.
type network struct {
	mu       sync.Mutex
	answers  []*cannedAnswer
	firstErr error // The error of the first unanswered request. It is kept because the op may catch it.
}

type cannedAnswer struct {
	Canned
	answer web.Answer
	used   bool
}

func newNetwork(c *Case) (*network, error) {
	n := &network{}
	for i, canned := range slices.Concat(c.Fetch, c.Egress) {
		isFetch := i < len(c.Fetch)
		if isFetch != (canned.URL != "") || isFetch == (canned.Template != "") {
			return nil, errors.New(`each answer under "fetch" needs a url, and each under "egress" a template`)
		}
		answer, err := web.ReadAnswer([]byte(cmp.Or(string(canned.Response), "{}")))
		if err != nil {
			return nil, fmt.Errorf("the response for %s is refused: %w", canned.URL+canned.Template, err)
		}
		n.answers = append(n.answers, &cannedAnswer{Canned: canned, answer: answer})
	}
	return n, nil
}

// take returns the first unused answer that matches a request. Once all have been used, it repeats the last one.
func (n *network) take(template string, params []byte, address string) (found *cannedAnswer, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	err = fmt.Errorf(`the case has no answer under "fetch" for %s`, address)
	if template != "" {
		err = fmt.Errorf(`the case has no answer under "egress" for the template %q with the params %.1000s`,
			template, params)
	}
	for _, a := range n.answers {
		matches := a.Template == template && (template != "" || sameURL(a.URL, address)) &&
			(a.Params == nil || difference(a.Params, params) == "")
		if matches && (found == nil || found.used) {
			found = a
		}
	}
	if found == nil {
		n.firstErr = cmp.Or(n.firstErr, err)
		return nil, err
	}
	found.used = true
	return found, nil
}

func sameURL(canned, asked string) bool {
	parsed, err := url.Parse(strings.ReplaceAll(canned, " ", "%20"))
	return canned == anything || err == nil && parsed.String() == asked
}

func (n *network) unanswered() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.firstErr
}

func (n *network) unused() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, a := range n.answers {
		if !a.used {
			return fmt.Errorf("the answer for %s was never asked for",
				strings.TrimSpace(a.URL+a.Template+" "+string(a.Params)))
		}
	}
	return nil
}

type roundTrip func(*http.Request) (*http.Response, error)

func (f roundTrip) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// transport implements [web.Network].
func (n *network) transport(template string, params []byte) http.RoundTripper {
	return roundTrip(func(r *http.Request) (*http.Response, error) {
		canned, err := n.take(template, params, r.URL.String())
		if err != nil {
			return nil, err
		}
		if canned.Breaks {
			if trace := httptrace.ContextClientTrace(r.Context()); trace != nil {
				trace.GotConn(httptrace.GotConnInfo{})
			}
			return nil, errors.New("the connection broke")
		}
		body := io.Reader(strings.NewReader(canned.answer.Body))
		if encoded := canned.answer.BodyBase64; encoded != nil {
			body = base64.NewDecoder(base64.StdEncoding, strings.NewReader(*encoded))
		}
		return &http.Response{
			StatusCode: canned.answer.Status,
			Header:     http.Header{"Content-Type": {canned.answer.ContentType}},
			Body:       io.NopCloser(body),
			Request:    r,
		}, nil
	})
}
