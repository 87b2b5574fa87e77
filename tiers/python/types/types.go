// Package types holds the stub for the authors of Python ops. It links none of the tier.
package types

import _ "embed"

// Stub is the text of tierhost.pyi.
//
//go:embed tierhost.pyi
var Stub []byte
