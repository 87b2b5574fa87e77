// Package types holds the declarations for the authors of Node ops. It links none of the tier.
package types

import _ "embed"

// Declarations is the text of tierhost.d.ts.
//
//go:embed tierhost.d.ts
var Declarations []byte
