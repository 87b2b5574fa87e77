package optest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/tierhost/tierhost/host-sdk/internal/base/clip"
	"github.com/tierhost/tierhost/host-sdk/internal/jobs"
	"github.com/tierhost/tierhost/host-sdk/internal/runner"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/runs"
)

const (
	// anything, in what is expected, matches any value.
	anything     = "$any"
	maxDiffBytes = 8 << 10
)

// decode gives nil for what is absent, and each number in its shortest form.
func decode(text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // It has been checked as JSON, or is empty.
	return shortest(value)
}

func shortest(value any) any {
	switch v := value.(type) {
	case json.Number:
		return json.Number(canon.ParseNumber([]byte(v)).String())
	case []any:
		for i := range v {
			v[i] = shortest(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = shortest(v[key])
		}
	}
	return value
}

// filled returns want with the parts of got in place of its wildcards.
func filled(want, got any) any {
	switch w := want.(type) {
	case string:
		if w == anything {
			return got
		}
	case []any:
		g, _ := got.([]any)
		for i := range min(len(w), len(g)) {
			w[i] = filled(w[i], g[i])
		}
	case map[string]any:
		g, _ := got.(map[string]any)
		for key := range w {
			if value, has := g[key]; has {
				w[key] = filled(w[key], value)
			}
		}
	}
	return want
}

func pretty(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(value) // It came from JSON.
	return text.Bytes()
}

// difference gives a diff of two JSON texts, or "" if they match.
func difference(want, got []byte) string {
	actual := decode(got)
	text := string(diff.Diff("expected", pretty(filled(decode(want), actual)), "actual", pretty(actual)))
	_, text, _ = strings.Cut(text, "\n") // The first line repeats the names.
	return clip.Text(strings.TrimSuffix(text, "\n"), maxDiffBytes)
}

// check says how a run's outcome departs from what the call expects, or gives "".
func (c Call) check(run runner.Run) string {
	got := "it is " + string(run.Status)
	if run.Err != nil {
		got = fmt.Sprintf("%s, with %s: %s", got, run.Err.Code, run.Err.Message)
	} else if run.Result != nil {
		got = fmt.Sprintf("%s, with the result %.1000s", got, run.Result)
	}
	switch e := c.Error; {
	case c.Status != "" && c.Status != run.Status:
		return fmt.Sprintf("expected it to be %s, but %s", c.Status, got)
	case e != nil && (run.Err == nil || e.Code != "" && e.Code != run.Err.Code || !strings.Contains(run.Err.Message, e.Message)):
		return fmt.Sprintf("expected the error %s, but %s", strings.TrimSpace(fmt.Sprintf("%s %q", e.Code, e.Message)), got)
	case e == nil && c.Status == "" && run.Status != runs.Completed:
		return "expected it to complete, but " + got
	case c.HostCalls == nil && run.Err != nil && strings.Contains(run.Err.Message, jobs.UndoFailure+`"`) && (e == nil || !strings.Contains(e.Message, "undo")):
		return `expected every undo to work (an error message that holds "undo" allows otherwise), but ` + got
	case c.Result != nil:
		if text := difference(c.Result, run.Result); text != "" {
			return "the result differs:\n" + text
		}
	}
	return ""
}
