package releases

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/database"
)

// lookupBatch is how many digests one statement looks for.
const lookupBatch = 200

var lookupQuery = func() string {
	list := make([]string, lookupBatch)
	for i := range list {
		list[i] = fmt.Sprintf("$%d", i+2)
	}
	return "SELECT digest FROM package_chunks WHERE app = $1 AND digest IN (" + strings.Join(list, ", ") + ")"
}()

// LockPackages keeps other transactions from adding a release or removing packages.
func LockPackages(tx database.Tx) error { return tx.Lock(lockName) }

// MissingChunks returns those of the digests that are not stored.
func MissingChunks(tx database.Tx, digests []string) (missing []string, err error) {
	for batch := range slices.Chunk(digests, lookupBatch) {
		args := make([]any, lookupBatch) // One statement serves all batches, so the last repeats some digests.
		for i := range args {
			args[i] = batch[i%len(batch)]
		}
		found, err := column(tx, lookupQuery, args...)
		if err != nil {
			return nil, err
		}
		for _, digest := range batch {
			if !slices.Contains(found, digest) {
				missing = append(missing, digest)
			}
		}
	}
	return missing, nil
}

// PutChunk stores a piece of a file, unless it is stored.
func PutChunk(tx database.Tx, digest string, data []byte) error {
	return tx.Exec("INSERT INTO package_chunks (app, digest, data) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", digest, data)
}

// Chunk returns a piece of a file.
func Chunk(tx database.Tx, digest string) ([]byte, error) {
	return content(tx, "SELECT data FROM package_chunks WHERE app = $1 AND digest = $2", digest)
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
func PackageSet(tx database.Tx, digest string) ([]byte, error) {
	return content(tx, "SELECT listing FROM package_sets WHERE app = $1 AND digest = $2", digest)
}

func content(tx database.Tx, query, digest string) (data []byte, err error) {
	found, err := tx.Get(query, []any{digest}, &data)
	if err == nil && !found {
		err = records.Refuse(records.NotFound, "its packages are no longer stored")
	}
	return data, err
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
