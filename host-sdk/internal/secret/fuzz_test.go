package secret

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzMasking(f *testing.F) {
	f.Add("correct horse", `%`, `\u12`)
	f.Add(`\"%41é😀 +/`, `"\`, `%2`)
	f.Fuzz(func(t *testing.T, secret, before, after string) {
		if len(strings.TrimSpace(secret)) < MinBytes || !utf8.ValidString(secret) || strings.ContainsAny(secret, "[]") || strings.Contains(Marker("KEY"), secret) {
			t.Skip()
		}
		m, text := NewMasker(map[string]string{"KEY": secret}), before+secret+after
		if masked := m.Text(text); strings.Contains(masked, secret) {
			t.Errorf("it is in %q", masked)
		}
		encoded, _ := json.Marshal([]string{text})
		var decoded []string
		if err := json.Unmarshal(m.JSON(encoded), &decoded); err != nil || strings.Contains(decoded[0], secret) && utf8.ValidString(before+" "+after) {
			t.Errorf("%s became %s, %v", encoded, m.JSON(encoded), err)
		}
	})
}
