package secret

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"unicode/utf16"
)

func quoted(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded[1 : len(encoded)-1])
}

var encoders = map[string]func(string) string{
	"plain":        func(text string) string { return text },
	"query":        url.QueryEscape,
	"path":         url.PathEscape,
	"lower hex":    func(text string) string { return strings.ReplaceAll(fmt.Sprintf("%%% x", text), " ", "%") },
	"JSON":         quoted,
	"PHP's JSON":   func(text string) string { return strings.ReplaceAll(quoted(text), "/", `\/`) },
	"JSON in JSON": func(text string) string { return quoted(quoted(text)) },
	"URL in JSON":  func(text string) string { return strings.ReplaceAll(url.PathEscape(text), "%2F", `\/`) },
	"base64":       func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) },
	"base64url":    func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) },
	"base64 in URL": func(text string) string {
		return url.QueryEscape(base64.StdEncoding.EncodeToString([]byte(text)))
	},
	"URL in base64": func(text string) string { return base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(text))) },
	"ASCII JSON": func(text string) (out string) {
		for _, unit := range utf16.Encode([]rune(text)) {
			out += fmt.Sprintf(`\u%04X`, unit)
		}
		return out
	},
}

func TestEveryEncodingIsMaskedWhole(t *testing.T) {
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune(`abZ09 /+=%41&<"\é日😀`)
	for range 300 {
		secret := "k"
		for range 8 + random.IntN(20) {
			secret += string(alphabet[random.IntN(len(alphabet))])
		}
		secret += "z"
		m := NewMasker(map[string]string{"KEY": secret})
		for name, encode := range encoders {
			if got := m.Text("(" + encode(secret) + ")"); got != "([masked:KEY])" {
				t.Fatalf("%q as %s gave %q", secret, name, got)
			}
		}
		for _, user := range []string{"a:", "ab:", "abc:"} {
			if got := m.Text(encoders["base64"](user + secret + ":x")); !strings.Contains(got, "[masked:KEY]") || len(got) > len("[masked:KEY]")+12 {
				t.Fatalf("%q after %s in base64 gave %q", secret, user, got)
			}
		}
	}
}

func TestMaskingKeepsWhatIsNoSecret(t *testing.T) {
	values := map[string]string{"PIN": "1234", "NUMBER": "123456789", "N": "nabcdefgh"}
	m := NewMasker(values)
	for _, c := range [][2]string{
		{m.Text(`1234 %zz \u12 % \`), `1234 %zz \u12 % \`},
		{NewMasker(values, "PIN").Text("a1234"), "a[masked:PIN]"},
		{string(m.Prefix([]byte("ab123456789cd"), 5)), "ab[masked:NUMBER]"},
		{string(m.Prefix([]byte("ab123456789cd"), 2)), "ab"},
		{string(m.JSON([]byte(`{"a":123456789,"b":"\nabcdefgh","c":["x\"123456789"]}`))), `{"a":"[masked:NUMBER]","b":"\nabcdefgh","c":["x\"[masked:NUMBER]"]}`},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s; want %s", c[0], c[1])
		}
	}
}
