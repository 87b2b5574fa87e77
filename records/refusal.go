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
	// Conflict is for something that is in the wrong state.
	Conflict
)

// A Refusal is the error for a request that broke a rule. Nothing was changed.
type Refusal struct {
	Reason  Reason
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// Refuse makes a [Refusal].
func Refuse(reason Reason, format string, args ...any) error {
	return &Refusal{reason, fmt.Sprintf(format, args...)}
}
