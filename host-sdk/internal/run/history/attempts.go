package history

import (
	"fmt"
	"time"
)

// maxAttempts bounds the attempts that one run's record lists.
const maxAttempts = 1000

// An Attempt is one execution of a step or an undo.
type Attempt struct {
	Step      int       `json:"step"`
	Number    int       `json:"attempt"`
	StartedAt time.Time `json:"started_at"`
	// FinishedAt is zero while it runs, and if it was cut off or taken back.
	FinishedAt time.Time `json:"finished_at,omitzero"`
	Error      string    `json:"error,omitempty"`
}

// BeginAttempt notes that a step or an undo begins. Call end if it comes to an outcome, with the reason if it failed.
func (t *Transcript) BeginAttempt(step, number int) (end func(failure string)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	at := len(t.attempts)
	if t.attemptsCut = at >= maxAttempts; t.attemptsCut {
		return func(string) {}
	}
	t.attempts, t.marks = append(t.attempts, Attempt{Step: step, Number: number, StartedAt: time.Now().UTC()}), t.marks+1
	return func(failure string) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.attempts[at].FinishedAt, t.attempts[at].Error, t.marks = time.Now().UTC(), fmt.Sprintf("%.200s", failure), t.marks+1
	}
}
