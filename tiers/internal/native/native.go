// Package native holds the C library that both fork servers load. It is built ahead and committed, so that users need
// no compiler; `make native` builds it again, and CI checks that the bytes are the same.
package native

import (
	"embed"
	"runtime"
)

//go:embed *.so
var libraries embed.FS

// Library returns the shared library for this machine, or nil if there is none.
func Library() []byte {
	library, _ := libraries.ReadFile(runtime.GOOS + "-" + runtime.GOARCH + ".so")
	return library
}
