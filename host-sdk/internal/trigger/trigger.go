// Package trigger starts background runs for the triggers in a manifest, with one file for each kind.
// A trigger turns something that happened into a [run.StartRequest], whose key or transaction makes
// sure that it starts one run however many hosts see it.
//
// To add a kind: parse it in package app's table of triggers, and add a file here. Then call it from where
// its cause appears: the service for a request, a capability for a host call, or the server's sweep for a time.
package trigger

import (
	"fmt"

	"github.com/tierhost/tierhost/records/canon"
)

// cause returns a ctx.cause that has one detail.
func cause(kind, detail, value string) string {
	text := fmt.Appendf(nil, `{"kind":%q,%q:%s}`, kind, detail, canon.AppendString(nil, value))
	text, _ = canon.Normalize(text, 1) // This sorts the keys of JSON that is known to be valid.
	return string(text)
}
