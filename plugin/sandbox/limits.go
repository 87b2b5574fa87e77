package sandbox

import (
	"fmt"
	"syscall"
)

const (
	maxOpenFiles = 1024
	maxFileBytes = 1 << 30
)

// A Limit is a resource limit, to be set as both the soft and the hard one.
type Limit struct {
	Resource int    `json:"resource"`
	Value    uint64 `json:"value"`
}

// limits lists the policy's limits, none above what this process is allowed itself.
func (p Policy) limits() []Limit {
	limits := []Limit{
		{syscall.RLIMIT_CORE, 0},
		{syscall.RLIMIT_NOFILE, maxOpenFiles},
		{syscall.RLIMIT_FSIZE, maxFileBytes},
	}
	if p.DataBytes > 0 && limitsMemory {
		limits = append(limits, Limit{syscall.RLIMIT_DATA, p.DataBytes})
	}
	if p.AddressBytes > 0 && limitsMemory {
		limits = append(limits, Limit{syscall.RLIMIT_AS, p.AddressBytes})
	}
	for i, limit := range limits {
		var current syscall.Rlimit
		if syscall.Getrlimit(limit.Resource, &current) == nil {
			limits[i].Value = min(limit.Value, current.Max)
		}
	}
	return limits
}

func setLimits(limits []Limit) error {
	for _, limit := range limits {
		if err := syscall.Setrlimit(limit.Resource, &syscall.Rlimit{Cur: limit.Value, Max: limit.Value}); err != nil {
			return fmt.Errorf("setting resource limit %d: %w", limit.Resource, err)
		}
	}
	return nil
}
