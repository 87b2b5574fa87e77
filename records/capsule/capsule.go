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

// Topic is announced when any of a member's files changes.
func Topic(member string) database.Topic { return database.Topic("capsule " + member) }

// Read returns a member's file.
func (s *Store) Read(member, path string) ([]byte, error) { return ReadIn(s.db.Direct(), member, path) }

// ReadIn is [Store.Read] within the caller's transaction.
func ReadIn(tx database.Tx, member, path string) (data []byte, err error) {
	if path, err = cleanPath(path); err != nil {
		return nil, err
	}
	found, err := tx.Get("SELECT data"+fromFile, []any{member, []byte(path)}, &data)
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
					"delete some files, or raise it", total, limits.QuotaBytes)
		}
		tx.Announce(Topic(member))
		return tx.Exec(`
			INSERT INTO capsule_files (app, owner, path, size, data) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (app, owner, path) DO UPDATE SET size = excluded.size, data = excluded.data`,
			member, []byte(path), size, data)
	})
}

// Delete removes a member's file, and reports whether there was one.
func (s *Store) Delete(ctx context.Context, member, path string) (deleted bool, err error) {
	if path, err = cleanPath(path); err != nil {
		return false, err
	}
	err = s.db.WriteIn(ctx, database.Pool(member), func(tx database.Tx) (err error) {
		var size int64
		if deleted, err = tx.Get("DELETE"+fromFile+" RETURNING size", []any{member, []byte(path)}, &size); !deleted {
			return err
		}
		tx.Announce(Topic(member))
		_, err = usage.Add(tx, member, usage.Capsule, -size)
		return err
	})
	return deleted && err == nil, err
}

// A File describes a file in a member's capsule.
type File struct {
	Member, Path string
	Size         int64
}

// List returns up to limit files that follow after, ordered by member and path. They are those of within's member,
// unless that is empty, and their paths begin with its path.
func (s *Store) List(within, after File, limit int) ([]File, error) {
	return list(s.db.Direct(), "(owner, path) > ($3, $4) AND ($5 = '' OR owner = $5) AND path >= $6 AND path < $7", limit,
		after.Member, append([]byte{}, after.Path...), within.Member, append([]byte{}, within.Path...), []byte(within.Path+"\xff"))
}

// ListOwn returns up to limit of a member's files whose paths begin with prefix and follow after, in order.
func ListOwn(tx database.Tx, member, prefix, after string, limit int) ([]File, error) {
	from, to := max(prefix, after+"\x00"), prefix+"\xff" // UTF-8 never has that byte.
	return list(tx, "owner = $3 AND path >= $4 AND path < $5", limit, member, []byte(from), []byte(to))
}

func list(tx database.Tx, condition string, limit int, args ...any) (files []File, err error) {
	var row File
	err = tx.Each("SELECT owner, path, size FROM capsule_files WHERE app = $1 AND "+condition+" ORDER BY owner, path LIMIT $2",
		append([]any{limit}, args...), []any{&row.Member, &row.Path, &row.Size}, func() error {
			files = append(files, row)
			return nil
		})
	return files, err
}
