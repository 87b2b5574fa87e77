package hostsdk_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"unicode"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/plugin"
)

func (o *outside) invoke(template, params string) hostsdk.Run {
	return o.call("plain", `{"calls": [`+invoke(template, params)+`]}`)
}

type egressAnswer struct {
	Status      int
	Body        string
	BodyBase64  *string `json:"body_b64"`
	ContentType string  `json:"content_type"`
	Truncated   bool
}

func (o *outside) answerOf(run hostsdk.Run) (answer egressAnswer) {
	o.Helper()
	if err := json.Unmarshal(run.Result, &[]any{new(any), new(any), new(any), new(any), &answer}); err != nil {
		o.Fatalf("%v: %v", err, run.Err)
	}
	return answer
}

func TestParametersArriveAsData(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language string) {
		o := newOutside(t, language, `
			{"name": "json", "method": "PUT", "url": "$URL/a b/{v}/x{v}?q={v}&é={{v}}", "headers": {"X-V": "<{h}>"}, "body": {"in": ["({v})"], "whole": "{any}", "n": 1.50}},
			{"name": "form", "method": "POST", "url": "$URL", "form": {"a&b": "{v}", "any": "{any}", "key": "{secret.API_KEY}"}}`)
		random := rand.New(rand.NewPCG(3, 4))
		pieces := []string{"/", "?", "#", "@", "\r\n", "\t", `"`, "'", `\`, "{secret.API_KEY}", "{v}", "%", "%2F", "&", "=", "+", " ", ";", ".", "a", "日", "😀", "\u2028", "\x00"}
		var calls, values []string
		anys := []string{`1234567`, `"s"`, `true`, `{"a":["{v}",null]}`}
		for i := range 200 {
			value := "v"
			for range random.IntN(6) {
				value = pieces[random.IntN(len(pieces))] + value + pieces[random.IntN(len(pieces))]
			}
			v, _ := json.Marshal(value)
			h, _ := json.Marshal(withoutControls(value))
			values = append(values, value)
			calls = append(calls, invoke("json", fmt.Sprintf(`{"v": %s, "h": %s, "any": %s}`, v, h, anys[i%4])), invoke("form", fmt.Sprintf(`{"v": %s, "any": %s}`, v, anys[i%4])))
		}
		if run := o.call("plain", `{"calls": [`+strings.Join(calls, ",")+`]}`); run.Err != nil {
			t.Fatal(run.Err)
		}
		seen, bodies := o.requests()
		for i, value := range values {
			r := seen[2*i]
			var segments []string
			for segment := range strings.SplitSeq(r.URL.EscapedPath(), "/") {
				plain, _ := url.PathUnescape(segment)
				segments = append(segments, plain)
			}
			var body struct {
				In       []string
				Whole, N json.RawMessage
			}
			o.check(json.Unmarshal([]byte(bodies[2*i]), &body))
			form, err := url.ParseQuery(bodies[2*i+1])
			o.check(err)
			got := []any{segments, r.URL.Query(), r.Header["X-V"], body.In, string(body.Whole), string(body.N), form}
			want := []any{
				[]string{"", "a b", value, "x" + value}, url.Values{"q": {value}, "é": {"{v}"}}, []string{"<" + withoutControls(value) + ">"},
				[]string{"(" + value + ")"}, anys[i%4], "1.50", url.Values{"a&b": {value}, "any": {strings.Trim(anys[i%4], `"`)}, "key": {apiKey}},
			}
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("got %q\nwant %q", got, want)
			}
		}
	})
}

func withoutControls(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsControl), "")
}

func TestEgressRefusals(t *testing.T) {
	t.Parallel()
	o := newOutside(t, "python", templates+`, {"name": "header", "url": "$URL", "headers": {"X-V": "{v}"}}`)
	for _, c := range [][4]string{
		{"read", `{"how": ""}`, "400", "path segment"},
		{"read", `{"how": "."}`, "400", "path segment"},
		{"read", `{"how": ".."}`, "400", "path segment"},
		{"read", `{"how": null}`, "400", "is null"},
		{"read", `{"how": "\ud800"}`, "400", "surrogate"},
		{"read", `{}`, "400", `needs the parameter "how"`},
		{"read", `{"hwo": 1}`, "400", `did you mean "how"?`},
		{"read", `[]`, "400", "must be an object"},
		{"header", `{"v": "a\nb"}`, "400", "control character"},
		{"ask", `{"cents": 1}`, "400", "only a step"},
		{"pay", `{"cents": ` + text(1<<20+1) + `}`, "413", "send less"},
		{"raed", `{}`, "403", `use "read"`},
		{"unset", `{}`, "503", "the secret OTHER is not set"},
	} {
		o.expectError(o.invoke(c[0], c[1]), plugin.CodeUpstreamFailed, " "+c[2]+"]", c[3])
	}
	o.expectWords(o.logged(), "the secret OTHER is not set")
	o.write(files{"plugin.toml": ""})
	o.expectError(o.invoke("read", `{"how": 1}`), plugin.CodeUpstreamFailed, "url_not_allowed", "over plain http")
	o.expectError(o.invoke("keyed", `{"cents": 1}`), plugin.CodeUpstreamFailed, "url_not_allowed", "was not sent", "not a public address")
	o.write(files{"plugin.toml": o.allow() + "host.parity = true"})
	o.expectError(o.invoke("read", `{"how": 1}`), plugin.CodeUpstreamFailed, "forbidden")
	o.expectSent(0)
}

func TestEgressAnswers(t *testing.T) {
	t.Parallel()
	o := newOutside(t, "python", templates)
	get := func(contentType string, respond http.HandlerFunc) hostsdk.Run {
		o.will(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", contentType)
			respond(w, r)
		})
		defer o.expectSent(1)
		return o.invoke("read", `{"how": 1}`)
	}
	sends := func(body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
	}
	quoted, _ := json.Marshal(apiKey)
	echo := strings.Join([]string{apiKey, url.QueryEscape(apiKey), string(quoted), base64.StdEncoding.EncodeToString([]byte(apiKey))}, " ")
	const masked, most = "[masked:API_KEY]", 1 << 20
	for i, c := range []struct {
		run  hostsdk.Run
		want egressAnswer
	}{
		{get("text/plain; a="+url.QueryEscape(apiKey), sends(echo)), egressAnswer{200, masked + " " + masked + ` "` + masked + `" ` + masked, nil, "text/plain; a=" + masked, false}},
		{get("image/png", sends("\xff"+apiKey)), egressAnswer{200, "", new(base64.StdEncoding.EncodeToString([]byte("\xff" + masked))), "image/png", false}},
		{get("text/csv; charset=latin1", sends("caf\xe9")), egressAnswer{200, "café", nil, "text/csv; charset=latin1", false}},
		{get("text/plain", sends(strings.Repeat("x", most-20)+apiKey)), egressAnswer{200, strings.Repeat("x", most-20) + masked, nil, "text/plain", true}},
		{get("", http.RedirectHandler("/elsewhere", http.StatusTemporaryRedirect).ServeHTTP), egressAnswer{Status: 307}},
		{get("application/json", func(w http.ResponseWriter, r *http.Request) {
			for r.Context().Err() == nil {
				_, _ = io.WriteString(w, "日本語")
			}
		}), egressAnswer{200, strings.Repeat("日本語", most/9) + "日", nil, "application/json", true}},
	} {
		if got := o.answerOf(c.run); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%d: got %.200v; want %.200v", i, got, c.want)
		}
	}
	o.expectError(get("", func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n%s\r\n\r\n", apiKey)
	}), plugin.CodeUpstreamFailed, "upstream_failed 502", masked, "!0123456789")

	o.will(sends(echo))
	o.expectWords(string(o.call("plain", `{"calls": [["fetch", "`+o.service.URL+`"]]}`).Result), masked, "!0123456789")

	// What a caller passes reaches the op, but not the record.
	run := o.call("plain", `{"note": `+string(quoted)+`, "calls": [["records.get", `+string(quoted)+`, "", ""]]}`)
	o.expectError(run, plugin.CodeUpstreamFailed, masked)
	o.expectWords(o.api("GET", "/runs/"+run.ID, "").body, `"note":"`+masked, "!0123456789")

	o.write(files{"plugin.toml": o.allow() + "limits.host_call_timeout_ms = 200"})
	o.will(stall)
	run = o.invoke("pay", `{"cents": 1}`)
	o.expectError(run, plugin.CodeUpstreamFailed, "deadline_exceeded", "may have taken effect", "host_call_timeout_ms")
	o.expectWords(o.api("GET", "/runs/"+run.ID, "").body, `"state":"in_doubt"`, "/pay?key="+masked)
	o.expectSent(1)
}
