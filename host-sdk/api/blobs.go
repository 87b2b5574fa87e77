package api

import (
	"encoding/json"
	"time"
)

// A Blob describes a file that was uploaded, or that an op has made.
type Blob struct {
	ID          string    `json:"id"`
	Name        string    `json:"name"`
	SHA256      string    `json:"sha256"`
	SizeBytes   int64     `json:"size_bytes"`
	ContentType string    `json:"content_type"` // As read from its bytes.
	Member      string    `json:"member"`
	CreatedAt   time.Time `json:"created_at"`
	// Provenance is {"run": ID} if a run has made it, and otherwise null.
	Provenance json.RawMessage `json:"provenance"`
}

// A BlobPage is a page of blobs, newest first.
type BlobPage struct {
	Blobs      []Blob `json:"blobs"`
	NextCursor Cursor `json:"next_cursor"`
}

// An UploadRequest describes a new blob.
type UploadRequest struct {
	Name   string
	Member string // The default is "dev".
}
