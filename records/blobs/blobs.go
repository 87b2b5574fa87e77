// Package blobs stores an app's uploaded files. A blob is a row that describes it, and refers to a content: its bytes,
// in chunks. Blobs with equal bytes share one content.
package blobs

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/internal/usage"
)

// Topic is announced when a blob is added or deleted.
const Topic database.Topic = "blobs"

// area gives all of an app's blobs one writer at a time.
const area database.Area = "blobs"

// A Store holds the blobs of one app.
type Store struct{ db *database.DB }

// NewStore returns the store in db.
func NewStore(db *database.DB) *Store { return &Store{db} }

// A Blob describes a file. The migration that creates its table explains each field.
type Blob struct {
	ID, Name, SHA256 string
	Size             int64
	ContentType      string
	Member           string
	CreatedAt        int64
	Provenance       string

	content string
}

const columns = "id, name, sha256, size, content_type, member, created_at, provenance, content"

func (b *Blob) fields() []any {
	return []any{&b.ID, &b.Name, &b.SHA256, &b.Size, &b.ContentType, &b.Member, &b.CreatedAt, &b.Provenance, &b.content}
}

// Quotas bound the total size of blobs. Equal bytes count once for each blob.
type Quotas struct{ AppBytes, MemberBytes int64 }

// Put stores a blob with the bytes of source, whose size and hash the blob must already have.
// It returns the blob with its id and time. If it fails, it leaves nothing behind.
func (s *Store) Put(ctx context.Context, blob Blob, source io.Reader, quotas Quotas) (Blob, error) {
	blob.ID = "blob_" + strings.ToLower(rand.Text())
	w := &contentWriter{store: s, content: rand.Text(), source: source, left: blob.Size}
	defer w.discardUnlessKept(ctx)
	for done := false; !done; {
		if err := w.readChunk(); err != nil {
			return Blob{}, err
		}
		err := s.db.WriteIn(ctx, area, func(tx database.Tx) (err error) {
			done, err = putSome(tx, &blob, w, quotas)
			return err
		})
		if err != nil {
			return Blob{}, err
		}
	}
	return blob, nil
}

// putSome stores the next chunk, unless equal bytes are stored already. Once the content is whole, it adds the blob.
func putSome(tx database.Tx, blob *Blob, w *contentWriter, quotas Quotas) (done bool, err error) {
	done, err = tx.Get("SELECT content FROM blob_infos WHERE app = $1 AND sha256 = $2 LIMIT 1",
		[]any{blob.SHA256}, &blob.content)
	if err == nil && !done {
		blob.content = w.content
		done, err = w.writeChunk(tx)
	}
	if err != nil {
		return false, err
	}
	if err := checkRoom(tx, blob, quotas); err != nil || !done { // With each chunk, so that a blob over its quota fails early.
		return false, err
	}
	if err := addUsage(tx, blob.Member, blob.Size); err != nil {
		return false, err
	}
	blob.CreatedAt = tx.Now()
	tx.Announce(Topic)
	return true, tx.InsertRows("INSERT INTO blob_infos (app, "+columns+") VALUES %s", nil, [][]any{blob.fields()})
}

// checkRoom refuses a blob that would pass the quota of the app or of its member.
func checkRoom(tx database.Tx, blob *Blob, quotas Quotas) error {
	for _, pool := range []struct {
		owner, whose, key string
		quota             int64
	}{
		{"", "app's", "blobs_quota_bytes", quotas.AppBytes},
		{blob.Member, "member's", "blobs_member_quota_bytes", quotas.MemberBytes},
	} {
		used, err := usage.Add(tx, pool.owner, usage.Blobs, 0)
		if err != nil {
			return err
		}
		if blob.Size > 0 && used+blob.Size > pool.quota {
			return records.Refuse(records.OverQuota,
				"the file would bring the %s blobs to %d bytes and limits.%s is %d; delete some, or raise it",
				pool.whose, used+blob.Size, pool.key, pool.quota)
		}
	}
	return nil
}

func addUsage(tx database.Tx, member string, bytes int64) error {
	if _, err := usage.Add(tx, "", usage.Blobs, bytes); err != nil {
		return err
	}
	_, err := usage.Add(tx, member, usage.Blobs, bytes)
	return err
}

// Find returns a blob, or a refusal if there is none.
func Find(tx database.Tx, id string) (blob Blob, err error) {
	found, err := tx.Get("SELECT "+columns+" FROM blob_infos WHERE app = $1 AND id = $2", []any{id}, blob.fields()...)
	if err == nil && !found {
		err = records.Refuse(records.NotFound, "there is no blob %.70q; it may have been deleted", id)
	}
	return blob, err
}

// A Filter selects blobs. An empty field matches every blob.
type Filter struct{ Member, NamePrefix string }

// List returns up to limit blobs that are older than before, newest first.
func List(tx database.Tx, filter Filter, before Blob, limit int) (found []Blob, err error) {
	condition, args := "(created_at, id) < ($2, $3)", []any{before.CreatedAt, before.ID, limit}
	if filter.Member != "" {
		condition, args = condition+" AND member = $5", append(args, filter.Member)
	}
	if filter.NamePrefix != "" {
		args = append(args, utf8.RuneCountInString(filter.NamePrefix), filter.NamePrefix)
		condition += fmt.Sprintf(" AND substr(name, 1, $%d) = $%d", len(args), len(args)+1)
	}
	var row Blob
	err = tx.Each("SELECT "+columns+" FROM blob_infos WHERE app = $1 AND "+condition+" ORDER BY created_at DESC, id DESC LIMIT $4",
		args, row.fields(), func() error {
			found = append(found, row)
			return nil
		})
	return found, err
}

// Delete removes a blob, and its content unless another shares that. It reports whether there was such a blob.
func (s *Store) Delete(ctx context.Context, id string) (deleted bool, err error) {
	var blob Blob
	var isShared bool
	err = s.db.WriteIn(ctx, area, func(tx database.Tx) (err error) {
		deleted, err = tx.Get("DELETE FROM blob_infos WHERE app = $1 AND id = $2 RETURNING "+columns, []any{id}, blob.fields()...)
		if err != nil || !deleted {
			return err
		}
		tx.Announce(Topic)
		isShared, err = tx.Get("SELECT 1 FROM blob_infos WHERE app = $1 AND sha256 = $2 LIMIT 1", []any{blob.SHA256}, new(int))
		if err == nil && !isShared {
			err = markForDeletion(tx, blob.content)
		}
		if err != nil {
			return err
		}
		return addUsage(tx, blob.Member, -blob.Size)
	})
	if err == nil && deleted && !isShared {
		_ = s.deleteContent(ctx, blob.content) // If this fails, DeleteStrays finishes it.
	}
	return deleted && err == nil, err
}
