// Package typegen writes the types of an app's ops, from their schemas.
package typegen

import (
	"cmp"
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/shape"
)

const notice = "`tierhost types` writes this file from " + app.ManifestName + ". Edit that, and run it again."

// clientDeclarations describes the exports of client.js.
//
//go:embed client.d.ts.txt
var clientDeclarations string

// Client returns the declarations of client.js, for the ops that a page can call.
func Client(manifest *app.Manifest) []byte {
	callable := opsWhere(manifest, func(op *app.Op) bool { return !op.RunsInBackground() })
	var live []string
	for _, name := range opsWhere(manifest, func(op *app.Op) bool { return op.Live }) {
		live = append(live, shape.Quote(name))
	}
	return fmt.Appendf(nil, "// %s\n\ndeclare module \"*/_tierhost/client.js\" {\n%s  export type LiveOp = %s;\n%s}\n",
		notice, interfaces(manifest, callable, "  "), cmp.Or(strings.Join(live, " | "), "never"), clientDeclarations)
}

// Node returns the declarations for the app's Node ops.
func Node(manifest *app.Manifest) []byte {
	return fmt.Appendf(nil, `// %s
import type { Op } from "./tierhost.js";

%s/** The type of each op's function, as in Ops["greet"]. */
export type Ops = { [Name in keyof Inputs]: Op<Inputs[Name], Results[Name]> };
`, notice, interfaces(manifest, allOps(manifest), ""))
}

// Python returns the stub for the app's Python ops. It has GreetInput and GreetResult for the op greet.
func Python(manifest *app.Manifest) []byte {
	var stub shape.PythonStub
	for _, name := range allOps(manifest) {
		stub.Define(name+" input", manifest.Ops[name].Input.Source())
		stub.Define(name+" result", manifest.Ops[name].Output.Source())
	}
	return fmt.Appendf(nil, "# %s\n# Import from it under `if TYPE_CHECKING:`.\n\n%s", notice, &stub)
}

func allOps(manifest *app.Manifest) []string { return slices.Sorted(maps.Keys(manifest.Ops)) }

func opsWhere(manifest *app.Manifest, keep func(*app.Op) bool) []string {
	return slices.DeleteFunc(allOps(manifest), func(name string) bool { return !keep(manifest.Ops[name]) })
}

// interfaces returns Inputs and Results, which map the names of some ops to types.
func interfaces(manifest *app.Manifest, names []string, indent string) string {
	var inputs, results strings.Builder
	inner := indent + "  "
	for _, name := range names {
		op, key := manifest.Ops[name], inner+shape.Quote(name)
		fmt.Fprintf(&inputs, "%s%s: %s;\n", shape.JSDoc(op.Description, inner), key, shape.TypeScript(op.Input.Source(), inner))
		fmt.Fprintf(&results, "%s: %s;\n", key, shape.TypeScript(op.Output.Source(), inner))
	}
	return fmt.Sprintf("%sexport interface Inputs {\n%s%[1]s}\n\n%[1]sexport interface Results {\n%[3]s%[1]s}\n\n", indent, &inputs, &results)
}
