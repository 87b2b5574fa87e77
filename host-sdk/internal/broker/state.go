package broker

import "reflect"

// What a capability remembers from one call to the next lasts as long as the run's current process.

// StateOf returns the process's one value of a capability's own type, which starts out zero.
func StateOf[T any](c *Call) *T {
	s := c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	key := reflect.TypeFor[T]()
	if s.states == nil {
		s.states = map[reflect.Type]any{}
	}
	if s.states[key] == nil {
		s.states[key] = new(T)
	}
	return s.states[key].(*T)
}

// Charge adds an amount to a counter, unless the total would pass a limit.
func (c *Call) Charge(counter string, amount, limit int64) (total int64, ok bool) {
	s := c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	total = s.counters[counter] + amount
	if total > limit {
		return total, false
	}
	if s.counters == nil {
		s.counters = map[string]int64{}
	}
	s.counters[counter] = total
	return total, true
}

// Refund takes some calls off the count that the rate limit applies to.
func (c *Call) Refund(calls int) {
	s := c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	s.windowCalls = max(0, s.windowCalls-calls)
}

// Warn adds a line to the run's logs, unless the process has had that one already.
func (c *Call) Warn(text string) {
	if _, isNew := c.Charge("warning "+text, 1, 1); isNew {
		c.Log([]byte("tierhost: " + text + "\n"))
	}
}
