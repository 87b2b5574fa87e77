package egress

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tierhost/tierhost/records/canon"
)

// Whatever a template's URL and a parameter are, the request goes to that host, with that many segments, and holds no unasked secret.
func FuzzTemplates(f *testing.F) {
	for _, seed := range [][2]string{{"/a/{v}?q={v}", "../#?@"}, {"/%2e{v}", "."}, {"/%{v}", "2F"}, {"/é {{v}}/{v}", "{secret.KEY}"}, {"?{v}", "\r\n"}, {":80/{v}", "a"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, rest, value string) {
		template := &Template{Method: "GET"}
		if !utf8.ValidString(rest+" "+value) || template.SetURL("https://example.com"+rest) != nil || !slices.Equal(template.Params, []string{"v"}) || template.Secrets != nil {
			t.Skip()
		}
		request, err := template.Bind(fmt.Appendf(nil, `{"v":%s}`, canon.AppendString(nil, value)))
		if err != nil {
			return
		}
		const secret = "0f3a9c1e7b5d"
		message, err := request.WithSecrets(map[string]string{"KEY": secret})
		if err != nil {
			t.Fatal(err)
		}
		sent, err := url.Parse(message.URL)
		if err != nil || sent.Host != template.origin.Host || sent.Fragment != "" || strings.Count(sent.EscapedPath(), "/") != len(template.path) || strings.Contains(sent.String(), secret) {
			t.Errorf("it is sent to %s, %v", message.URL, err)
		}
	})
}

// Whatever URL a client gives, a covered one is sent to the connection's host, and stays below its path however a server reads it.
func FuzzCoverage(f *testing.F) {
	for _, seed := range []string{"/v1/a", "/v1/../a", "/v1/%2e%2e/a", "/v1/..%2fa", ".evil.test/v1", "@evil.test/v1", ":443/%761/a?b#c", "/v1/\\..\\a", "/v1/{a?}"} {
		f.Add(seed)
	}
	connection := &Connection{}
	if err := connection.SetURL("https://example.com/v1"); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		address, err := ParseAddress("https://example.com" + rest)
		if err != nil || (Connections{connection}).Covering(address) == nil {
			t.Skip()
		}
		sent, err := url.Parse(address.String())
		if err != nil || sent.Host != "example.com" || !strings.HasPrefix(path.Clean(strings.ReplaceAll(sent.Path, `\`, "/"))+"/", "/v1/") {
			t.Errorf("it is sent to %s, %v", address, err)
		}
	})
}
