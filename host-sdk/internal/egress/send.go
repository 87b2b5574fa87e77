package egress

import (
	"context"
	"encoding/base64"
	"errors"
	"maps"
	"mime"
	"net/http"
	"net/http/httptrace"
	"regexp"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"github.com/tierhost/tierhost/host-sdk/internal/fetch"
	"github.com/tierhost/tierhost/host-sdk/internal/secret"
	"github.com/tierhost/tierhost/plugin"
)

const (
	maxBodyBytes = 1 << 20
	// overlapBytes are read beyond that, so that the cut leaves no first half of a secret.
	overlapBytes = 256 << 10
	userAgent    = "tierhost-egress/1.0"
)

var textType = regexp.MustCompile(`^$|^text/|[/+-](json|ndjson|xml|yaml|javascript|urlencoded)$`)

// A Sealed request has its secrets in place. Nothing that it returns holds one.
type Sealed struct {
	request *Request
	message Message
	masker  secret.Masker
}

// Seal fills in the secrets. values are all of the app's, since a service may repeat any.
func (r *Request) Seal(values map[string]string) (*Sealed, error) {
	for _, name := range r.Secrets {
		if values[name] == "" {
			return nil, plugin.Errorf(plugin.CodeUnavailable, "the secret %s is not set; run `tierhost secrets set %[1]s`", name)
		}
	}
	message, err := r.fill(values)
	return &Sealed{r, message, secret.New(values, r.Secrets...)}, err
}

// Send makes the request once, and follows no redirect. If the template has an
// idempotency header, key is its value. Unless connected is true, nothing was sent.
func (s *Sealed) Send(ctx context.Context, transport http.RoundTripper, key string) (answer Answer, connected bool, err error) {
	var gotConnection atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { gotConnection.Store(true) }})
	if answer, err = s.exchange(traced, transport, key); err == nil {
		return answer, true, nil
	}
	failure := plugin.Errorf(plugin.CodeUpstreamFailed, "%v", err)
	if coded, ok := errors.AsType[*plugin.Error](err); ok {
		failure = plugin.AsError(coded)
	} else if ctx.Err() != nil {
		failure = plugin.AsError(context.Cause(ctx))
	}
	stage := " was not sent: "
	if connected = gotConnection.Load(); connected {
		stage = " got no whole answer, and may have taken effect: "
	}
	return Answer{}, connected, plugin.Errorf(failure.Code, "%s %.300s%s%s", s.message.Method, s.request.Shown.URL, stage, s.masker.Text(failure.Message))
}

func (s *Sealed) exchange(ctx context.Context, transport http.RoundTripper, key string) (Answer, error) {
	request, err := http.NewRequestWithContext(ctx, s.message.Method, s.message.URL, strings.NewReader(s.message.Body))
	if err != nil {
		return Answer{}, errors.New("its URL is malformed") // The cause would quote it.
	}
	headers := map[string]string{"User-Agent": userAgent}
	if maps.Copy(headers, s.message.Headers); s.request.IdempotencyHeader != "" {
		headers[s.request.IdempotencyHeader] = key
	}
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	body, err := fetch.ReadBody(response, maxBodyBytes+overlapBytes)
	if err != nil {
		return Answer{}, err
	}
	return s.answer(response, body), nil
}

func (s *Sealed) answer(response *http.Response, body []byte) Answer {
	contentType := response.Header.Get("Content-Type")
	answer := Answer{Status: response.StatusCode, ContentType: strings.ToValidUTF8(s.masker.Text(contentType), "\uFFFD")}
	mediaType, options, _ := mime.ParseMediaType(contentType) // Without one, the bytes decide.
	isText := textType.MatchString(mediaType) || options["charset"] != ""
	if encoding, name := charset.Lookup(options["charset"]); encoding != nil && name != "utf-8" {
		// A secret may be there as it was sent, or in that charset.
		if decoded, err := encoding.NewDecoder().Bytes(s.masker.Prefix(body, len(body))); err == nil {
			answer.Truncated, body = len(body) >= maxBodyBytes+overlapBytes, decoded
		}
	}
	end := min(len(body), maxBodyBytes)
	for isText && end < len(body) && end > maxBodyBytes-utf8.UTFMax && !utf8.RuneStart(body[end]) {
		end--
	}
	answer.Truncated = answer.Truncated || end < len(body)
	if body = s.masker.Prefix(body, end); len(body) == 0 || isText && utf8.Valid(body) {
		answer.Body = string(body)
	} else {
		answer.BodyBase64 = new(base64.StdEncoding.EncodeToString(body))
	}
	return answer
}
