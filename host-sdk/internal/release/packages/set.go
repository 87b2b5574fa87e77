// Package packages keeps the packages of releases: it collects them from a folder, stores them by content, and puts
// them on a host's disk again.
package packages

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"runtime"
	"slices"

	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/filetree"
	"github.com/tierhost/tierhost/plugin"
)

// ChunkBytes is the size of the pieces in which files are stored. Stored sets depend on it, so it cannot change.
const ChunkBytes = 512 << 10

const thisPlatform = runtime.GOOS + "/" + runtime.GOARCH

// IsDigest reports whether a text is a SHA-256 in hex.
var IsDigest = regexp.MustCompile(`^[0-9a-f]{64}$`).MatchString

// DigestOf returns the name of a chunk or of a listing.
func DigestOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// A listing describes a set's files. It is stored as JSON.
type listing struct {
	Platform string  `json:"platform,omitempty"` // Only if there is native code.
	AppDir   string  `json:"app_dir"`
	Files    []entry `json:"files"`
}

type entry struct {
	Path         string   `json:"path"`
	Link         string   `json:"link,omitempty"`
	Size         int64    `json:"size,omitempty"`
	Chunks       []string `json:"chunks,omitempty"`
	IsExecutable bool     `json:"executable,omitempty"`
	ModTime      int64    `json:"time,omitempty"` // In Unix seconds, if it matters.
}

func (l *listing) chunks() (digests []string) {
	for _, file := range l.Files {
		digests = append(digests, file.Chunks...)
	}
	slices.Sort(digests)
	return slices.Compact(digests)
}

// A Set is the packages of a release that is not stored yet.
type Set struct {
	Digest  string
	Listing []byte
	Chunks  []string
	// ReadChunk returns one of them, or an error if it is not at hand.
	ReadChunk func(digest string) ([]byte, error)
}

// ParseSet checks a listing that is not trusted.
func ParseSet(text []byte, limits *config.Limits) (*Set, error) {
	var l listing
	if err := json.Unmarshal(text, &l); err != nil {
		return nil, errcode.BadRequest("the list of packages is not valid: %v", err)
	}
	if err := filetree.CheckPath(l.AppDir); err != nil && l.AppDir != "." {
		return nil, errcode.BadRequest("%v", err)
	}
	size := Budget{Limits: limits}
	for _, file := range l.Files {
		if err := file.check(); err != nil {
			return nil, errcode.BadRequest("%v", err)
		}
		if err := size.Add(file.Size); err != nil {
			return nil, err
		}
	}
	return &Set{Digest: DigestOf(text), Listing: text, Chunks: l.chunks()}, nil
}

func (e *entry) check() error {
	switch {
	case e.Link != "" && e.Size != 0:
		return fmt.Errorf("the link %.200q has contents", e.Path)
	case e.Link != "" && !filetree.StaysInside(e.Path, e.Link):
		return fmt.Errorf("the link %.200q leads outside", e.Path)
	case e.Size < 0 || int64(len(e.Chunks)) != (e.Size+ChunkBytes-1)/ChunkBytes,
		slices.ContainsFunc(e.Chunks, func(digest string) bool { return !IsDigest(digest) }):
		return fmt.Errorf("the chunks of %.200q do not fit it", e.Path)
	}
	return filetree.CheckPath(e.Path)
}

// A Budget counts files against the limits of a release.
type Budget struct {
	Limits *config.Limits
	files  int
	bytes  int64
}

// Add counts one more file.
func (b *Budget) Add(size int64) error {
	b.files++
	switch {
	case size > b.Limits.ReleaseBytes-b.bytes:
		return plugin.Errorf(plugin.CodePayloadTooLarge,
			"the release is over limits.release_bytes (%d); make it smaller, or raise the limit", b.Limits.ReleaseBytes)
	case b.files > b.Limits.ReleaseFiles:
		return plugin.Errorf(plugin.CodePayloadTooLarge,
			"the release is over limits.release_files (%d); make it smaller, or raise the limit", b.Limits.ReleaseFiles)
	}
	b.bytes += size
	return nil
}
