package api

import "time"

// A LogQuery selects a page of logs. Every field is optional.
type LogQuery struct {
	Op, Member string
	Text       string // It is looked for in the logs and the error, as [RunQuery.Text] is.
	After      Cursor
	Limit      *int // From 1 to 1,000; the default is 50.
}

// A LogPage holds runs that have printed something or failed. The one that changed last is first.
type LogPage struct {
	Entries    []LogEntry `json:"entries"`
	NextCursor Cursor     `json:"next_cursor"`
}

// A LogEntry is a run with what it has printed.
type LogEntry struct {
	RunSummary
	Logs string `json:"logs"` // The last 4 KiB; or in a search, of the lines that match.
	Cut  bool   `json:"cut"`  // The run has more.
}

// Stats describe the runs that finished within a window of time, which is divided into equal buckets.
type Stats struct {
	Since    time.Time `json:"since"`
	BucketMS int64     `json:"bucket_ms"`
	// CompleteSince is later than Since if earlier runs may have been pruned.
	CompleteSince time.Time `json:"complete_since"`
	Ops           []OpStats `json:"ops"` // Those that had a run, by name.
}

// OpStats describe the runs of one op.
type OpStats struct {
	Op      string  `json:"op"`
	Total   Tally   `json:"total"`
	Buckets []Tally `json:"buckets"` // The oldest first.
}

// A Tally sums up some runs. A run's time is from its creation to its end.
type Tally struct {
	Calls    int   `json:"calls"`
	Failures int   `json:"failures"` // Those that failed, timed out or were interrupted.
	P50MS    int64 `json:"p50_ms"`
	P95MS    int64 `json:"p95_ms"`
}

// Attention is what needs a person.
type Attention struct {
	Approvals   int `json:"approvals"`
	Questions   int `json:"questions"`
	NeedsReview int `json:"needs_review"`
	// SecretsProblem is as in [SecretList].
	SecretsProblem string `json:"secrets_problem"`
}
