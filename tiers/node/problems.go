package node

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/tierhost/tierhost/plugin"
)

var moduleSyntax = regexp.MustCompile(`(?m)^[ \t]*(import|export)\b`)

// refuse makes an error that esbuild places at the import.
func refuse(text, fix string) *api.Message {
	return &api.Message{Text: text, Notes: []api.Note{{Text: fix}}}
}

// problems lists what is wrong with the program, in the order of its files.
func (b *bundler) problems(errors []api.Message) []plugin.Problem {
	problems := b.faults
	for _, message := range errors {
		problem := plugin.Problem{File: "server/" + b.entry, Text: message.Text, Fix: "correct the syntax"}
		if message.Location != nil {
			problem.File, problem.Line = b.display(b.absolute(message.Location.File)), message.Location.Line
		}
		quoted, unresolved := strings.CutPrefix(message.Text, "Could not resolve ")
		specifier, err := strconv.Unquote(quoted)
		switch {
		case message.PluginName != "" && len(message.Notes) > 0:
			problem.Fix = message.Notes[0].Text
		case unresolved && err == nil:
			problem.Text, problem.Fix = b.explainUnresolved(specifier)
			if unread := b.tsconfigs.unread; unread != "" && !strings.HasPrefix(specifier, ".") {
				problem.Fix += "; or, if it is an alias, note that " + unread
			}
		case strings.HasPrefix(message.Text, "No matching export"):
			problem.Fix = "export it there, or correct the name"
		}
		problems = append(problems, problem)
	}
	slices.SortStableFunc(problems, func(a, b plugin.Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line)
	})
	return problems
}

func (b *bundler) explainUnresolved(specifier string) (text, fix string) {
	name := packageName(specifier)
	switch {
	case specifier == "" || strings.ContainsRune("./#~", rune(specifier[0])) || name == "@" || strings.HasPrefix(name, "@/"):
		return "there is no file " + strconv.Quote(specifier) + " to import", "create it, or correct the path"
	case slices.ContainsFunc(b.packages.moduleDirs, func(dir string) bool { return exists(dir + "/" + name) }):
		return "the package " + name + " does not provide " + strconv.Quote(specifier),
			"correct the path, or build or reinstall the package"
	}
	return "the package " + name + " is not installed", "run `" + b.packages.installCommand() + " " + name + "`"
}

// checkParity notes a file that is not CommonJS, if parity requires CommonJS.
func (b *bundler) checkParity(path string, loader api.Loader, source []byte) {
	if !b.job.Program.Parity {
		return
	}
	problem := plugin.Problem{File: b.display(path), Line: 1}
	switch {
	case loader != api.LoaderJS:
		problem.Text = "the hosted platform runs plain JavaScript only"
		problem.Fix = "compile it to CommonJS, or turn parity off"
	case strings.HasSuffix(path, ".mjs") || isESModule(source):
		problem.Text = "the hosted platform runs CommonJS, not ES modules"
		problem.Fix = "use require and exports, or turn parity off"
		if at := moduleSyntax.FindIndex(source); at != nil {
			problem.Line += bytes.Count(source[:at[0]], []byte("\n"))
		}
	default:
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.faults = append(b.faults, problem)
}
