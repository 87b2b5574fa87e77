package releases

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/database"
)

// Statements take chunks in batches, since a set has many small ones and each round trip may be slow.
const (
	// ChunkBatch is the most digests that [ReadChunks] takes.
	ChunkBatch  = 200
	insertBatch = 25
)

// ErrNoPackages says that a set or a chunk has been pruned.
var ErrNoPackages = records.Refuse(records.NotFound, "its packages are no longer stored")

// batchQuery returns a query with a row for each of ChunkBatch digests: the digest, and a column of its chunk or NULL.
// With "digest IN (...)", PostgreSQL would read all of the app's chunks until its statistics knew of them.
func batchQuery(column string) string {
	values := repeat(ChunkBatch, func(i int) string { return fmt.Sprintf("(CAST($%d AS TEXT))", i+2) })
	return "WITH wanted (name) AS (VALUES " + values + ") " +
		"SELECT name, (SELECT " + column + " FROM package_chunks WHERE app = $1 AND digest = name) FROM wanted"
}

var existsQuery, dataQuery = batchQuery("1"), batchQuery("data")

func repeat(count int, item func(i int) string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, ", ")
}

// batchArgs fills a batch with empty digests, so that one statement serves all.
func batchArgs(digests []string) []any {
	args := make([]any, ChunkBatch)
	for i := range args {
		args[i] = ""
		if i < len(digests) {
			args[i] = digests[i]
		}
	}
	return args
}

// LockPackages keeps other transactions from adding a release or removing packages.
func LockPackages(tx database.Tx) error { return tx.Lock(lockName) }

// MissingChunks returns those of the digests that are not stored, sorted.
func MissingChunks(tx database.Tx, digests []string) (missing []string, err error) {
	var digest string
	var found sql.NullInt64
	for batch := range slices.Chunk(digests, ChunkBatch) {
		err := tx.Each(existsQuery, batchArgs(batch), []any{&digest, &found}, func() error {
			if !found.Valid && digest != "" {
				missing = append(missing, digest)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(missing)
	return missing, nil
}

// PutChunks stores pieces of files, each under the digest at its index, unless they are stored.
func PutChunks(tx database.Tx, digests []string, chunks [][]byte) error {
	for len(chunks) > 0 {
		rows := insertBatch
		if len(chunks) < rows {
			rows = 1 // Each other size would be one more statement to prepare and keep.
		}
		var args []any
		for i := range rows {
			args = append(args, digests[i], chunks[i])
		}
		values := repeat(rows, func(i int) string { return fmt.Sprintf("($1, $%d, $%d)", 2*i+2, 2*i+3) })
		if err := tx.Exec("INSERT INTO package_chunks (app, digest, data) VALUES "+values+" ON CONFLICT DO NOTHING", args...); err != nil {
			return err
		}
		digests, chunks = digests[rows:], chunks[rows:]
	}
	return nil
}

// ReadChunks returns some chunks by their digests. One that is not stored is nil.
func ReadChunks(tx database.Tx, digests []string) (map[string][]byte, error) {
	chunks := map[string][]byte{}
	var digest string
	var data []byte
	return chunks, tx.Each(dataQuery, batchArgs(digests), []any{&digest, &data}, func() error {
		chunks[digest] = data
		return nil
	})
}

// HasPackageSet reports whether a set is stored, and so all its chunks.
func HasPackageSet(tx database.Tx, digest string) (bool, error) {
	return tx.Get("SELECT 1 FROM package_sets WHERE app = $1 AND digest = $2", []any{digest}, new(int))
}

// PutPackageSet stores a set's listing. The caller holds [LockPackages], and has found no chunk missing since.
func PutPackageSet(tx database.Tx, digest string, listing []byte) error {
	return tx.Exec("INSERT INTO package_sets (app, digest, listing) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", digest, listing)
}

// PackageSet returns a set's listing.
func PackageSet(tx database.Tx, digest string) (listing []byte, err error) {
	found, err := tx.Get("SELECT listing FROM package_sets WHERE app = $1 AND digest = $2", []any{digest}, &listing)
	if err == nil && !found {
		err = ErrNoPackages
	}
	return listing, err
}

// PackageSets returns the digests of all sets.
func PackageSets(tx database.Tx) ([]string, error) {
	return column(tx, "SELECT digest FROM package_sets WHERE app = $1")
}

// Chunks returns the digests of all chunks.
func Chunks(tx database.Tx) ([]string, error) {
	return column(tx, "SELECT digest FROM package_chunks WHERE app = $1")
}

// RemovePackageSet removes a set's listing, and leaves its chunks. The caller holds [LockPackages].
func RemovePackageSet(tx database.Tx, digest string) error {
	return tx.Exec("DELETE FROM package_sets WHERE app = $1 AND digest = $2", digest)
}

// RemoveChunk removes a chunk that no set lists, and returns its size. The caller holds [LockPackages].
func RemoveChunk(tx database.Tx, digest string) (size int64, err error) {
	_, err = tx.Get("DELETE FROM package_chunks WHERE app = $1 AND digest = $2 RETURNING length(data)", []any{digest}, &size)
	return size, err
}
