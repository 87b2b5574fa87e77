package web

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"mime"
	"net"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/text/encoding/charmap"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/egress"
	"github.com/tierhost/tierhost/host-sdk/internal/base/clip"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/host-sdk/internal/effect"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/runs"
)

const (
	connectionsKey = "capabilities.egress.connections"
	// These are how much of a request's body a run's record keeps, and how much an approval shows.
	recordedBodyBytes = 64 << 10
	approvedBodyBytes = 1 << 20
)

var (
	droppedHeaders = slices.Concat(egress.HostHeaders, []string{"Keep-Alive", "Proxy-Authorization", "Proxy-Connection"})
	// With one of methodOverrides, some servers take a GET for a write.
	methodOverrides = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}
)

// request makes the request of an op's HTTP client.
func (w *Web) request(ctx context.Context, call *broker.Call) ([]byte, error) {
	message, address, err := readMessage(call.Args)
	if err != nil {
		return nil, err
	}
	connection := call.Manifest.Connections.Covering(address)
	switch limit := call.Settings.Limits.HTTPRequestBytes; {
	case connection == nil:
		return nil, notCovered(address.WithoutQuery())
	case int64(len(message.Body)) > limit:
		return nil, plugin.Errorf(plugin.CodePayloadTooLarge,
			"the request's body is over limits.http_request_bytes (%d); send less, or raise the limit in plugin.toml", limit)
	case !call.Streams():
		return nil, errcode.BadRequest("its answer may come in pieces, so it must be started as a stream")
	}
	x := &exchange{
		sender: senderOf(call), web: w, source: Source{Client: &message}, connection: connection, message: message,
		shown: connection.Mark(message), secrets: w.accounts.Secrets.RecentSnapshot(call.Began),
		isWrite: connection.IsWrite(message.Method, address) ||
			slices.ContainsFunc(methodOverrides, func(name string) bool { return message.Headers[name] != "" }),
	}
	delivery := &delivery{exchange: x, call: call}
	e := &effect.Effect{
		Name: runs.ConnectionPrefix + connection.Name, Label: fmt.Sprintf("connection %q", connection.Name),
		AnyOrder: true, NotReady: x.prepare(ctx), Send: delivery.send,
	}
	if x.isWrite {
		x.WriteRules = connection.WriteRules
		e.Fingerprint = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %s", message.Method, x.shown.URL, stableBody(message))))
		x.shown = forPeople(x.shown, x.WriteRules)
	}
	if own := message.Headers[x.IdempotencyHeader]; own != "" {
		e.ClientKey = fmt.Sprintf("%s %x", e.Fingerprint, sha256.Sum256([]byte(own)))
		release, err := w.takeTurn(ctx, call.RunID+e.ClientKey)
		if err != nil {
			return nil, err
		}
		defer release()
	}
	answer, err := x.perform(ctx, call, e)
	if delivery.streamed {
		return []byte("{}"), err
	}
	return answer, err
}

// takeTurn makes the repeat of a write wait for the result of the first try, which its client may have left running.
func (w *Web) takeTurn(ctx context.Context, write string) (release func(), err error) {
	done := make(chan struct{})
	for {
		other, isTaken := w.sending.LoadOrStore(write, done)
		if !isTaken {
			return func() {
				w.sending.Delete(write)
				close(done)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// findOrigin tells a harness which scheme a host and a port have, before its client has said what it wants there.
func findOrigin(_ context.Context, call *broker.Call) ([]byte, error) {
	host, err := call.Args.String("host")
	if err != nil {
		return nil, err
	}
	port := string(call.Args.Value("port"))
	hostPort := net.JoinHostPort(strings.ToLower(host), port)
	for _, connection := range call.Manifest.Connections {
		if connection.Base.HostPort() == hostPort {
			return broker.Encode(connection.Base.Origin())
		}
	}
	scheme := map[string]string{"80": "http://", "443": "https://"}[port]
	if scheme == "" {
		return nil, notCovered(hostPort)
	}
	return nil, notCovered(scheme + strings.TrimSuffix(hostPort, ":"+port))
}

func notCovered(where string) error {
	return plugin.Errorf(plugin.CodeForbidden,
		"no connection covers %.300s; an op's clients reach only the HTTP services under %s in %s", where, connectionsKey, app.ManifestName)
}

// readMessage reads the arguments of http_request.
func readMessage(args jsonobject.Object) (egress.Message, egress.Address, error) {
	var given struct {
		Method, URL string
		Headers     [][2]string
		Body        []byte `json:"body_b64"`
	}
	if err := json.Unmarshal(args, &given); err != nil {
		return egress.Message{}, egress.Address{}, errcode.BadRequest("the request is malformed: %v", err)
	}
	address, err := egress.ParseAddress(given.URL)
	m := egress.Message{
		Method: strings.ToUpper(cmp.Or(given.Method, http.MethodGet)), URL: address.String(),
		Headers: map[string]string{}, Body: string(given.Body),
	}
	switch {
	case err != nil:
		return m, address, plugin.Errorf(plugin.CodeURLNotAllowed, "the URL %.200q is refused: %v", given.URL, err)
	case !httpguts.ValidHeaderFieldName(m.Method) || m.Method == http.MethodConnect || m.Method == http.MethodTrace:
		return m, address, errcode.BadRequest("the method %.20q is not supported", m.Method)
	}
	for _, header := range given.Headers {
		// Clients hold a header's bytes as Latin-1.
		name := http.CanonicalHeaderKey(header[0])
		value, err := charmap.ISO8859_1.NewEncoder().String(header[1])
		if err != nil || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return m, address, errcode.BadRequest("the header %.70q has a character that HTTP does not allow", name)
		}
		if earlier, isRepeated := m.Headers[name]; isRepeated {
			value = earlier + ", " + value
		}
		if !slices.Contains(droppedHeaders, name) {
			m.Headers[name] = value
		}
	}
	return m, address, nil
}

// stableBody returns a message's body with a fixed multipart boundary, since clients draw theirs at random.
func stableBody(m egress.Message) string {
	_, options, _ := mime.ParseMediaType(m.Headers["Content-Type"])
	if options["boundary"] == "" {
		return m.Body
	}
	return strings.ReplaceAll(m.Body, "--"+options["boundary"], "--boundary")
}

// forPeople shortens a write's body, and leaves out the idempotency key that the host will replace.
func forPeople(m egress.Message, rules egress.WriteRules) egress.Message {
	m.Headers = maps.Clone(m.Headers)
	delete(m.Headers, rules.IdempotencyHeader)
	limit := recordedBodyBytes
	if rules.Approval {
		limit = approvedBodyBytes
	}
	m.Body = clip.Text(strings.ToValidUTF8(m.Body, "\uFFFD"), limit)
	return m
}

// summarize keeps what identifies a request: its method, its URL and its body. SDKs put random values in headers.
func summarize(args jsonobject.Object) jsonobject.Object {
	m, _, err := readMessage(args)
	if err != nil {
		return args
	}
	summary := []byte("{")
	switch body := stableBody(m); {
	case body == "":
	case len(body) <= recordedBodyBytes && utf8.ValidString(body):
		summary = fmt.Appendf(summary, `"body":%s,`, canon.AppendString(nil, body))
	default:
		summary = fmt.Appendf(summary, `"body_sha256":"%x",`, sha256.Sum256([]byte(body)))
	}
	summary = fmt.Appendf(summary, `"method":%s,`, canon.AppendString(nil, m.Method))
	if step := args.Value("step"); !canon.IsNull(step) {
		summary = fmt.Appendf(summary, `"step":%s,`, step)
	}
	return fmt.Appendf(summary, `"url":%s}`, canon.AppendString(nil, m.URL))
}
