package sandbox

import "slices"

// Children prepares the confinement of the children of a fork server that [Command] started. Each keeps the server's
// limits and seccomp filter, which makes this much quicker than [ForChild].
type Children struct {
	limitsOnly bool
	shared     grants
}

// NewChildren takes the policy that the children have in common. The caller closes the result.
func NewChildren(policy Policy) (*Children, error) {
	shared, err := grantsOf(policy)
	if err != nil {
		return nil, err
	}
	return &Children{limitsOnly: policy.LimitsOnly, shared: shared}, nil
}

// Confine returns what process pid must apply to itself, so that it can also write to dir and can no longer fork.
// The caller closes its Ruleset.
func (c *Children) Confine(pid int, dir string) (confinement Confinement, err error) {
	if c.limitsOnly {
		return confinement, nil
	}
	if hasSeccomp() {
		if confinement.Filter, err = assemble(childRules(uint32(pid)), actionAllow); err != nil {
			return confinement, err
		}
	}
	if abi := landlockABI(); abi > 0 {
		own, err := grants{}.with(dir, accessRead|accessWrite)
		if err != nil {
			return confinement, err
		}
		defer own.close()
		confinement.Ruleset, err = slices.Concat(c.shared, own).ruleset(abi)
		return confinement, err
	}
	return confinement, nil
}

// Close releases the paths that it holds open.
func (c *Children) Close() { c.shared.close() }
