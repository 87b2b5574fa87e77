package egress

import (
	"fmt"
	"net/url"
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
