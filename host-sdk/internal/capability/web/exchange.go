package web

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

	"github.com/tierhost/tierhost/host-sdk/internal/app/egress"
	"github.com/tierhost/tierhost/host-sdk/internal/secret"
	"github.com/tierhost/tierhost/plugin"
)

const (
	maxAnswerBytes = 1 << 20
	// overlapBytes are read beyond that, so that a secret that spans the cut is still masked.
	overlapBytes    = 256 << 10
	egressUserAgent = "tierhost-egress/1.0"
)

var textType = regexp.MustCompile(`^$|^text/|[/+-](json|ndjson|xml|yaml|javascript|urlencoded)$`)

// A preparedRequest has its secrets in place. Nothing that it returns holds one.
type preparedRequest struct {
	request *egress.Request
	message egress.Message
	masker  secret.Masker
}

// roundTrip makes the request once, and follows no redirect. If the request is a write with an idempotency
// header, key is its value. Unless connected is true, nothing was sent.
func (p *preparedRequest) roundTrip(
	ctx context.Context, transport http.RoundTripper, key string,
) (answer Answer, connected bool, err error) {
	var gotConnection atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { gotConnection.Store(true) },
	})
	if answer, err = p.exchange(traced, transport, key); err == nil {
		return answer, true, nil
	}
	failure := plugin.Errorf(plugin.CodeUpstreamFailed, "%v", err)
	if coded, ok := errors.AsType[*plugin.Error](err); ok {
		failure = plugin.AsError(coded)
	} else if ctx.Err() != nil {
		failure = plugin.AsError(context.Cause(ctx))
	}
	stage := " was not sent: "
	connected = gotConnection.Load()
	if connected {
		stage = " got no whole answer, and may have taken effect: "
	}
	return Answer{}, connected, plugin.Errorf(failure.Code, "%s %.300s%s%s",
		p.message.Method, p.request.Shown.URL, stage, p.masker.Text(failure.Message))
}

func (p *preparedRequest) exchange(ctx context.Context, transport http.RoundTripper, key string) (Answer, error) {
	request, err := http.NewRequestWithContext(ctx, p.message.Method, p.message.URL, strings.NewReader(p.message.Body))
	if err != nil {
		return Answer{}, errors.New("its URL is malformed") // The parser's error would quote its secrets.
	}
	headers := map[string]string{"User-Agent": egressUserAgent}
	maps.Copy(headers, p.message.Headers)
	if p.request.IdempotencyHeader != "" && p.request.Write {
		headers[p.request.IdempotencyHeader] = key
	}
	for name, value := range headers {
		request.Header.Set(name, value)
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	body, err := readBody(response, maxAnswerBytes+overlapBytes)
	if err != nil {
		return Answer{}, err
	}
	return p.answer(response, body), nil
}

func (p *preparedRequest) answer(response *http.Response, body []byte) Answer {
	contentType := response.Header.Get("Content-Type")
	answer := Answer{Status: response.StatusCode, ContentType: strings.ToValidUTF8(p.masker.Text(contentType), "\uFFFD")}
	mediaType, options, _ := mime.ParseMediaType(contentType) // Without a type, valid UTF-8 counts as text.
	isText := textType.MatchString(mediaType) || options["charset"] != ""
	if encoding, name := charset.Lookup(options["charset"]); encoding != nil && name != "utf-8" {
		// A secret may be there as it was sent, or in that charset.
		if decoded, err := encoding.NewDecoder().Bytes(p.masker.Prefix(body, len(body))); err == nil {
			answer.Truncated, body = len(body) >= maxAnswerBytes+overlapBytes, decoded
		}
	}
	end := min(len(body), maxAnswerBytes)
	for isText && end < len(body) && end > maxAnswerBytes-utf8.UTFMax && !utf8.RuneStart(body[end]) {
		end--
	}
	answer.Truncated = answer.Truncated || end < len(body)
	body = p.masker.Prefix(body, end)
	if len(body) == 0 || isText && utf8.Valid(body) {
		answer.Body = string(body)
	} else {
		answer.BodyBase64 = new(base64.StdEncoding.EncodeToString(body))
	}
	return answer
}
