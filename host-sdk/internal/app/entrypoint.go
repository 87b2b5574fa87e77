package app

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/userfile"
	"github.com/tierhost/tierhost/host-sdk/internal/parity"
)

var (
	// A language that is one of commonLanguages is checked against the entrypoint. Others belong to custom tiers.
	languages       = map[string]string{".js": "node", ".cjs": "node", ".mjs": "node", ".ts": "node", ".py": "python"}
	commonLanguages = []string{"node", "python", "javascript", "typescript", "js", "ts", "nodejs", "py", "python3"}
)

// An Entrypoint is a file that exports ops, and the tier that runs it. A field with a problem is empty.
type Entrypoint struct {
	Language                string
	Entry                   string // Relative to server/.
	LanguageLine, EntryLine int
}

// Languages lists the tiers that the app needs, with the server's own first.
func (m *Manifest) Languages() (names []string) {
	for _, e := range m.Entrypoints {
		if e.Language != "" && !slices.Contains(names, e.Language) {
			names = append(names, e.Language)
		}
	}
	return names
}

// LineOfLanguage returns the first line that names a tier, or 0 if the app does not need it.
func (m *Manifest) LineOfLanguage(name string) int {
	if i := slices.IndexFunc(m.Entrypoints, func(e Entrypoint) bool { return e.Language == name }); i >= 0 {
		return m.Entrypoints[i].LanguageLine
	}
	return 0
}

// readEntrypoint returns the entrypoint that two keys name. Equal ones become the same element of m.Entrypoints.
func (m *Manifest) readEntrypoint(language, file node, defaultLanguage string) Entrypoint {
	e := Entrypoint{Language: cmp.Or(language.string(), defaultLanguage), LanguageLine: language.line(), EntryLine: file.line()}
	if !config.TierName.MatchString(e.Language) {
		language.fail(fmt.Sprintf("%q cannot name a tier", e.Language), userfile.Suggest(e.Language, []string{"node", "python"}))
		e.Language = ""
	}
	if file.is(`"`, "a string") {
		if entry, inside := strings.CutPrefix(path.Clean(file.string()), "server/"); inside {
			e.Entry = entry
		} else {
			file.fail(fmt.Sprintf("the entrypoint %q is not in server/", file.string()), `give a path such as "server/main.js"`)
		}
	}
	expected := languages[path.Ext(e.Entry)]
	if expected != "" && expected != e.Language && slices.Contains(commonLanguages, e.Language) {
		language.fail(fmt.Sprintf("the language is %q, which is not the tier for server/%s", e.Language, e.Entry),
			fmt.Sprintf(`set "language": %q`, expected))
		e.Language = ""
	}
	for _, known := range m.Entrypoints {
		if known.Language == e.Language && known.Entry == e.Entry {
			return known
		}
	}
	m.Entrypoints = append(m.Entrypoints, e)
	return e
}

// readOpEntrypoint returns an op's own entrypoint, or else the server's.
func (m *Manifest) readOpEntrypoint(language, file node) Entrypoint {
	if file.value == nil {
		if name := language.string(); name != "" && name != m.Language {
			language.fail(fmt.Sprintf("the op's language is %q, but it has no entrypoint of its own", name),
				`add one beside it, such as "entrypoint": "server/report.py"`)
		}
		return m.Entrypoint
	}
	inferred := cmp.Or(m.Language, "node")
	if file.isString() && slices.Contains(commonLanguages, inferred) {
		inferred = cmp.Or(languages[path.Ext(file.string())], inferred)
	}
	e := m.readEntrypoint(language, file, inferred)
	if e != m.Entrypoint {
		m.uses(parity.OpEntrypoints, file)
	}
	return e
}
