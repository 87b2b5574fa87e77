package node

import (
	"bytes"
	"fmt"
	"regexp"
)

// nameFunction takes the place of esbuild's __name. Object._name is from harness/preload.js. Where that is missing,
// Object returns the function as it is.
const nameFunction = "(Object._name??Object)("

var (
	// pureName is as long as nameFunction, so the source map's columns stay right.
	pureName = []byte("/* @__PURE__ */ __name(")
	// nameStatement has a line to itself, so its length does not matter.
	nameStatement = regexp.MustCompile(`(?m)^( *)__name\(([^ ,]+, ".*"\);)$`)

	toCommonJS = []byte("\nvar __toCommonJS = (mod) => ")
	// exportsModuleExports matches an ES module that chooses what require returns.
	exportsModuleExports = regexp.MustCompile(`\bas\s*["']module\.exports["']`)
)

// patchHelpers changes some of the helpers that esbuild adds to a bundle. No line moves.
func patchHelpers(code []byte) []byte {
	// A function's text must not need the rest of the bundle, because programs send it to threads and to new Function.
	code = bytes.ReplaceAll(code, pureName, []byte(nameFunction))
	code = nameStatement.ReplaceAll(code, []byte("${1}"+nameFunction+"${2}"))
	// The harness is told of each module, so that it can evaluate packages before the program.
	for _, helper := range []string{"__esm", "__commonJS"} {
		told := fmt.Sprintf("\nvar %s = (body) => __tierhost.define(body, %[1]s$once(body)), %[1]s$once = ", helper)
		code = bytes.Replace(code, []byte("\nvar "+helper+" = "), []byte(told), 1)
	}
	// Node's require returns the export named "module.exports". Packages for the condition module-sync rely on that.
	return bytes.Replace(code, toCommonJS,
		append(bytes.Clone(toCommonJS), `"module.exports" in mod ? mod["module.exports"] : `...), 1)
}
