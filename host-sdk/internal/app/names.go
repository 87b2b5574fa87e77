package app

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/net/idna"
	"golang.org/x/text/unicode/norm"
)

// MaxLabelBytes is the limit that DNS sets.
const MaxLabelBytes = 63

var (
	notInLabel = regexp.MustCompile(`[^\p{L}\p{N}_-]+`)
	// EnvName matches the name of an environment.
	EnvName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,31}$`)
)

// Label returns an app's name as it appears in addresses: "My Shop" is my-shop. A label is its own label.
func Label(name string) string {
	label := strings.Trim(notInLabel.ReplaceAllString(norm.NFC.String(strings.ToLower(name)), "-"), "-")
	label, _ = idna.Punycode.ToASCII(label) // A label that it rejects comes back as it is, and matches no Host.
	return label
}

// LabelIn is like [Label], but falls back to the name of the app's folder.
func LabelIn(name, dir string) string { return cmp.Or(Label(name), Label(filepath.Base(dir))) }

// DatabaseKey returns the name under which a shared database holds one environment of an app. No app's name ends in a
// space, so an environment cannot be taken for another app.
func DatabaseKey(name, env string) string {
	if env == "" {
		return name
	}
	return name + "@" + env + " "
}

// NameInDatabase is the reverse of [DatabaseKey]. It returns "" for the key of another environment.
func NameInDatabase(key, env string) string {
	if name, ok := strings.CutSuffix(key, DatabaseKey("", env)); ok && IsName(name) {
		return name
	}
	return ""
}
