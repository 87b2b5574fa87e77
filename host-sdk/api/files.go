package api

import (
	"encoding/json"
	"time"
)

// A File is a file in a member's capsule.
type File struct {
	Member    string `json:"member"`
	Path      string `json:"path"`
	SizeBytes int64  `json:"size_bytes"`
}

// A FileQuery selects a page of capsule files or of blobs. Every field is optional.
type FileQuery struct {
	Member string
	Prefix string // Of a file's path, or of a blob's name.
	After  Cursor
}

// A FilePage is a page of capsule files.
type FilePage struct {
	Files      []File `json:"files"`
	NextCursor Cursor `json:"next_cursor"`
}

// A Submission is a value that an op sent to a collect channel.
type Submission struct {
	CreatedAt time.Time       `json:"created_at"`
	ID        string          `json:"id"`
	Member    string          `json:"member"`
	Payload   json.RawMessage `json:"payload"`
}

// A SubmissionPage is a page of a channel's submissions, newest first.
type SubmissionPage struct {
	NextCursor  Cursor       `json:"next_cursor"`
	Submissions []Submission `json:"submissions"`
}
