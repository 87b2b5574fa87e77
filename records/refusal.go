package records

import "fmt"

// A Reason says which rule a request broke.
type Reason int

// The reasons for a [Refusal].
const (
	Invalid Reason = iota + 1
	NotFound
	TooLarge
	VersionConflict
	OverQuota
	// Conflict means that the target's current state does not allow the request.
	Conflict
)

// A Refusal is the error for a request that broke a rule. Nothing was changed.
type Refusal struct {
	Reason  Reason
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// Refuse returns a [Refusal] with a formatted message.
func Refuse(reason Reason, format string, args ...any) error {
	return &Refusal{reason, fmt.Sprintf(format, args...)}
}
