package hostsdk

import (
	"slices"

	"github.com/tierhost/tierhost/host-sdk/internal/typegen"
	"github.com/tierhost/tierhost/plugin"
)

// OpTypes holds the types of each op's input and result, as the text of declaration files.
type OpTypes struct {
	Client []byte // A .d.ts file for /_tierhost/client.js.
	Node   []byte // A .d.ts file that belongs beside tierhost.d.ts; nil if the app has no Node op.
	Python []byte // A .pyi file; nil if the app has no Python op.
}

// Types makes an app's types from the schemas in its manifest. It starts nothing, and writes no file.
func Types(options Options) (types OpTypes, err error) {
	if options, err = options.Locate(); err != nil {
		return types, err
	}
	state := options.workspace(false).Last()
	if len(state.ManifestProblems) > 0 {
		return types, plugin.ProblemsError(plugin.CodeBadRequest, state.ManifestProblems...)
	}
	types.Client = typegen.Client(state.Manifest)
	if slices.Contains(state.Manifest.Languages(), "node") {
		types.Node = typegen.Node(state.Manifest)
	}
	if slices.Contains(state.Manifest.Languages(), "python") {
		types.Python = typegen.Python(state.Manifest)
	}
	return types, nil
}
