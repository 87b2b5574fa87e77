package history

import (
	"fmt"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
)

// maxAttempts bounds the attempts that one run's record lists.
const maxAttempts = 1000

// BeginAttempt notes that a step or an undo begins. Call end if it comes to an outcome, with the reason if it failed.
func (t *Transcript) BeginAttempt(step, number int) (end func(failure string)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	at := len(t.attempts)
	if t.attemptsCut = at >= maxAttempts; t.attemptsCut {
		return func(string) {}
	}
	t.attempts, t.marks = append(t.attempts, api.Attempt{Step: step, Number: number, StartedAt: time.Now().UTC()}), t.marks+1
	return func(failure string) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.attempts[at].FinishedAt, t.attempts[at].Error, t.marks = time.Now().UTC(), fmt.Sprintf("%.200s", failure), t.marks+1
	}
}
