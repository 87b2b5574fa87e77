package blobs

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/database"
)

// A content is written and deleted in short transactions, so that other writes never wait long. Meanwhile it is listed
// as a stray, so that what a crash leaves of it can be found.
const (
	chunkBytes  = 512 << 10 // Stored contents depend on it, so it cannot change.
	deleteBatch = 16
	// StrayLifetime is how long after its last chunk an unfinished content is kept.
	StrayLifetime = 10 * time.Minute
)

var errAbandoned = records.Refuse(records.Conflict, "storing the file stalled for over %v; store it again", StrayLifetime)

// A contentWriter copies a source into a new content.
type contentWriter struct {
	store   *Store
	content string
	source  io.Reader
	left    int64 // Bytes that are still in the source.
	chunk   []byte
	written int  // Chunks that have been committed.
	isKept  bool // A blob refers to the content.
}

func (w *contentWriter) readChunk() error {
	if w.chunk == nil {
		w.chunk = make([]byte, min(w.left, chunkBytes))
	}
	w.chunk = w.chunk[:min(w.left, chunkBytes)]
	w.left -= int64(len(w.chunk))
	_, err := io.ReadFull(w.source, w.chunk)
	return err
}

// writeChunk stores the chunk that was read last, and reports whether the content is whole.
func (w *contentWriter) writeChunk(tx database.Tx) (isWhole bool, err error) {
	if w.written > 0 {
		const take = "DELETE FROM blob_strays WHERE app = $1 AND content = $2 AND keep_until > 0 RETURNING keep_until"
		if isOurs, err := tx.Get(take, []any{w.content}, new(int64)); err != nil || !isOurs {
			return false, cmp.Or(err, errAbandoned)
		}
	}
	isWhole = w.left == 0
	tx.OnCommit(func() { w.written, w.isKept = w.written+1, isWhole })
	err = tx.Exec("INSERT INTO blob_chunks (app, content, seq, data) VALUES ($1, $2, $3, $4)", w.content, w.written, w.chunk)
	if err != nil || isWhole {
		return isWhole, err
	}
	return false, tx.Exec("INSERT INTO blob_strays (app, content, keep_until) VALUES ($1, $2, $3)",
		w.content, tx.Now()+StrayLifetime.Milliseconds())
}

func (w *contentWriter) discardUnlessKept(ctx context.Context) {
	if w.written > 0 && !w.isKept {
		// If this fails, DeleteStrays does it later.
		_ = w.store.deleteContent(database.WithGuard(context.WithoutCancel(ctx), nil), w.content)
	}
}

func markForDeletion(tx database.Tx, content string) error {
	return tx.Exec("INSERT INTO blob_strays (app, content, keep_until) VALUES ($1, $2, 0)", content)
}

// deleteContent deletes a content if it is a stray. One whose last commit was in doubt may not be.
func (s *Store) deleteContent(ctx context.Context, content string) (err error) {
	const ofContent = "app = $1 AND content = $2"
	args := []any{content}
	for more := true; more && err == nil; {
		err = s.db.WriteIn(ctx, area, func(tx database.Tx) (err error) {
			more, err = tx.Get("UPDATE blob_strays SET keep_until = 0 WHERE "+ofContent+" RETURNING keep_until", args, new(int64))
			if err != nil || !more {
				return err
			}
			if err := tx.DeleteFirst("blob_chunks", ofContent, "seq", args, deleteBatch); err != nil {
				return err
			}
			if more, err = tx.Get("SELECT 1 FROM blob_chunks WHERE "+ofContent+" LIMIT 1", args, new(int)); more || err != nil {
				return err
			}
			return tx.Exec("DELETE FROM blob_strays WHERE "+ofContent, content)
		})
	}
	return err
}

// DeleteStrays deletes what is left of the contents that a host was writing or deleting when it died.
func (s *Store) DeleteStrays(ctx context.Context, now time.Time) error {
	for {
		var content string
		found, err := s.db.Direct().Get("SELECT content FROM blob_strays WHERE app = $1 AND keep_until < $2 LIMIT 1",
			[]any{now.UnixMilli()}, &content)
		if err == nil && found {
			err = s.deleteContent(ctx, content)
		}
		if err != nil || !found {
			return err
		}
	}
}

// Open returns a blob's bytes. The reader holds one chunk at a time, and no transaction. It is for one goroutine.
func (s *Store) Open(blob Blob) io.ReadSeeker {
	return io.NewSectionReader(&contentReader{db: s.db, blob: blob, seq: -1}, 0, blob.Size)
}

type contentReader struct {
	db    *database.DB
	blob  Blob
	seq   int64
	chunk []byte
}

func (r *contentReader) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		at := offset + int64(n)
		if err := r.load(at / chunkBytes); err != nil {
			return n, err
		}
		if int(at%chunkBytes) >= len(r.chunk) {
			return n, io.ErrUnexpectedEOF
		}
		n += copy(p[n:], r.chunk[at%chunkBytes:])
	}
	return n, nil
}

func (r *contentReader) load(seq int64) error {
	if seq == r.seq {
		return nil
	}
	found, err := r.db.Direct().Get("SELECT data FROM blob_chunks WHERE app = $1 AND content = $2 AND seq = $3",
		[]any{r.blob.content, seq}, &r.chunk)
	if err != nil || !found {
		r.seq = -1
		return cmp.Or(err, records.Refuse(records.NotFound, "the blob %s was deleted while it was being read", r.blob.ID))
	}
	r.seq = seq
	return nil
}
