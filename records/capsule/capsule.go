// Package capsule stores each member's private files.
package capsule

import (
	"context"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/internal/usage"
)

const (
	maxPathBytes = 512
	fromFile     = " FROM capsule_files WHERE app = $1 AND owner = $2 AND path = $3"
)

// A Store holds the capsules of one app.
type Store struct{ db *database.DB }

// NewStore returns the store in db.
func NewStore(db *database.DB) *Store { return &Store{db} }

// Limits bound a write.
type Limits struct {
	FileBytes  int64
	QuotaBytes int64 // The quota for the member's whole capsule.
}

func cleanPath(path string) (string, error) {
	path = strings.TrimSpace(path)
	badSegment := func(segment string) bool { return segment == "" || segment == "." || segment == ".." }
	switch {
	case len(path) > maxPathBytes:
		return "", records.Refuse(records.Invalid,
			"a path is at most %d bytes, and this one has %d", maxPathBytes, len(path))
	case strings.Contains(path, `\`) || strings.ContainsFunc(path, unicode.IsControl):
		return "", records.Refuse(records.Invalid,
			"the path %q holds a backslash or a control character; separate folders with /", path)
	case !utf8.ValidString(path):
		return "", records.Refuse(records.Invalid, "the path %q is not UTF-8", path)
	case slices.ContainsFunc(strings.Split(path, "/"), badSegment):
		return "", records.Refuse(records.Invalid,
			`the path %q has an empty, "." or ".." segment; write it like "notes/today.txt"`, path)
	}
	return path, nil
}

// Read returns a member's file.
func (s *Store) Read(member, path string) (data []byte, err error) {
	if path, err = cleanPath(path); err != nil {
		return nil, err
	}
	found, err := s.db.Direct().Get("SELECT data"+fromFile, []any{member, []byte(path)}, &data)
	if err == nil && !found {
		err = records.Refuse(records.NotFound, "the capsule has no file %q", path)
	}
	return data, err
}

// Write replaces a member's file, and returns its path as stored.
func (s *Store) Write(ctx context.Context, member, path string, data []byte, limits Limits) (string, error) {
	path, err := cleanPath(path)
	if err != nil {
		return "", err
	}
	size := int64(len(data))
	if size > limits.FileBytes {
		return "", records.Refuse(records.TooLarge,
			"the file is %d bytes and limits.capsule_file_bytes is %d; split it up", size, limits.FileBytes)
	}
	if data == nil {
		data = []byte{} // A nil slice would be stored as NULL.
	}
	return path, s.db.WriteIn(ctx, database.Pool(member), func(tx database.Tx) error {
		var oldSize int64
		if _, err := tx.Get("SELECT size"+fromFile, []any{member, []byte(path)}, &oldSize); err != nil {
			return err
		}
		total, err := usage.Add(tx, member, usage.Capsule, size-oldSize)
		if err != nil {
			return err
		}
		if size > oldSize && total > limits.QuotaBytes {
			return records.Refuse(records.OverQuota,
				"the write would bring the capsule to %d bytes and limits.records_installation_quota_bytes is %d; "+
					"empty some files, or raise it", total, limits.QuotaBytes)
		}
		return tx.Exec(`
			INSERT INTO capsule_files (app, owner, path, size, data) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (app, owner, path) DO UPDATE SET size = excluded.size, data = excluded.data`,
			member, []byte(path), size, data)
	})
}

// A File describes a file in a member's capsule.
type File struct {
	Member, Path string
	Size         int64
}

// List returns up to limit files that follow after, ordered by member and path.
func (s *Store) List(after File, limit int) (files []File, err error) {
	var row File
	err = s.db.Direct().Each(
		"SELECT owner, path, size FROM capsule_files WHERE app = $1 AND (owner, path) > ($2, $3) "+
			"ORDER BY owner, path LIMIT $4",
		[]any{after.Member, append([]byte{}, after.Path...), limit},
		[]any{&row.Member, &row.Path, &row.Size}, func() error {
			files = append(files, row)
			return nil
		})
	return files, err
}
