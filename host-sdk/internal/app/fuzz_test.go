package app

import (
	"bytes"
	"testing"
)

// A manifest has a problem at one of its lines, or else all that the host needs.
func FuzzManifests(f *testing.F) {
	f.Add([]byte(full))
	f.Add([]byte(withModels))
	f.Add([]byte(`{"capabilities": {"server": {"entrypoint": "server/a.js", "ops": {"a": null, "b": {"triggers": [null]}}},` +
		` "egress": {"templates": [null, {"name": null}]}}} // c`))
	f.Fuzz(func(t *testing.T, text []byte) {
		m, problems, _ := parseManifest(text)
		for _, problem := range problems {
			if problem.Text == "" || problem.Line > bytes.Count(text, []byte("\n"))+2 {
				t.Errorf("the problem %+v", problem)
			}
		}
		if len(problems) > 0 {
			return
		}
		if m.Entry == "" || m.Language == "" {
			t.Errorf("no problem, but %+v", m)
		}
		for _, template := range m.Templates {
			_, _ = template.Bind(nil) // It must not panic.
		}
	})
}
