package node

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/plugin"
)

// maxThreadBundles bounds the time of a build.
const maxThreadBundles = 16

var startsWorker = regexp.MustCompile(`\bnew\s+(\w+\.)?Worker\b`)

// threadEntries returns the program's files that Node cannot load and that a Worker may be given: first those that are
// named where one is started, and then those that act as a thread.
func threadEntries(files []plugin.File) []string {
	var starters [][]byte
	for _, file := range files {
		if _, isCode := loaders[path.Ext(file.Path)]; isCode && startsWorker.Match(file.Data) {
			starters = append(starters, file.Data)
		}
	}
	var named, others []string
	for _, file := range files {
		switch {
		case len(starters) == 0 || !needsCompiling(file.Path):
		case slices.ContainsFunc(starters, func(text []byte) bool { return mentions(text, path.Base(file.Path)) }):
			named = append(named, file.Path)
		case bytes.Contains(file.Data, []byte("parentPort")) || bytes.Contains(file.Data, []byte("isMainThread")):
			others = append(others, file.Path)
		}
	}
	entries := append(named, others...)
	return entries[:min(len(entries), maxThreadBundles)]
}

// mentions reports whether text has a file's name, or the name that tsc would give its output.
func mentions(text []byte, name string) bool {
	return bytes.Contains(text, []byte(name)) || bytes.Contains(text, []byte(strings.TrimSuffix(name, "ts")+"js"))
}

// bundleThread bundles a file for a Worker. That may never be started, so a fault is thrown only when it is.
func (b *bundler) bundleThread(entry string) output {
	thread := &bundler{sources: b.sources, entry: entry, inPlace: map[string]bool{}}
	out, err := thread.bundle()
	if err != nil {
		code := fmt.Sprintf("%s throw new Error(%s) %s", bundleStart, quote(plugin.AsError(err).Message), bundleEnd)
		out = output{code: []byte(code), sourceMap: []byte(emptySourceMap)}
	}
	// The program depends on these files and packages too.
	maps.Copy(b.read, thread.read)
	maps.Copy(b.inPlace, thread.inPlace)
	out.entry = entry
	return out
}
