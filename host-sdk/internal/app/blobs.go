package app

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/parity"
)

const defaultBlobBytes = 100 << 20

var typePattern = regexp.MustCompile(`^(\*/\*|[a-z]+/(\*|[a-z0-9][a-z0-9.+_-]*))$`)

// BlobRules say which files an app accepts.
type BlobRules struct {
	MaxBytes int64
	Types    []string // Such as "image/*" or "application/pdf"; empty for all.
}

// readBlobs returns nil if the manifest does not turn blobs on.
func (m *Manifest) readBlobs(declared node) *BlobRules {
	if !declared.is("{", `an object, such as {"types": ["image/*"]} or just {}`) {
		return nil
	}
	m.uses(parity.Blobs, declared)
	fields := declared.fields("max_bytes", "types")
	rules := &BlobRules{MaxBytes: cmp.Or(fields["max_bytes"].positive(), defaultBlobBytes)}
	fields["types"].strings(func(item node, pattern string) {
		rules.Types = append(rules.Types, strings.ToLower(pattern))
		if !typePattern.MatchString(strings.ToLower(pattern)) {
			item.fail(fmt.Sprintf("%.70q is not a media type", pattern), `give one such as "application/pdf" or "image/*"`)
		} else if strings.EqualFold(pattern, "image/jpg") {
			item.fail(`no file has the type "image/jpg"`, `write "image/jpeg"`)
		}
	})
	return rules
}
