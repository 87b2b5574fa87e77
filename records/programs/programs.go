// Package programs stores the versions of an app's program, with each file stored once by content.
// Its functions work within the caller's transaction.
package programs

import (
	"crypto/sha256"
	"fmt"

	"github.com/tierhost/tierhost/records/database"
)

const (
	// useLock is shared by transactions that store a use of a version, and taken alone to remove one.
	useLock = "programs"
	// uploadLock lets one transaction at a time add files.
	uploadLock = "program upload"
)

// Put stores a version unless it exists, and only then calls files.
// The version cannot be removed before the transaction ends, so the caller can store a reference to it.
func Put(tx database.Tx, version string, files func() map[string][]byte) error {
	if err := tx.LockShared(useLock); err != nil {
		return err
	}
	if stored, err := exists(tx, version); stored || err != nil {
		return err
	}
	if err := tx.Lock(uploadLock); err != nil {
		return err
	}
	if stored, err := exists(tx, version); stored || err != nil {
		return err
	}
	for path, data := range files() {
		digest := fmt.Sprintf("%x", sha256.Sum256(data))
		err := tx.Exec("INSERT INTO blobs (app, digest, data) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
			digest, append([]byte{}, data...))
		if err != nil {
			return err
		}
		err = tx.Exec("INSERT INTO program_files (app, version, path, digest) VALUES ($1, $2, $3, $4)",
			version, []byte(path), digest)
		if err != nil {
			return err
		}
	}
	return nil
}

func exists(tx database.Tx, version string) (bool, error) {
	return tx.Get("SELECT digest FROM program_files WHERE app = $1 AND version = $2 LIMIT 1", []any{version}, new(string))
}

// Get returns a version's files by path, and none if it is not stored.
func Get(tx database.Tx, version string) (map[string][]byte, error) {
	files := map[string][]byte{}
	var path, data []byte
	return files, tx.Each(`
		SELECT f.path, b.data FROM program_files AS f JOIN blobs AS b ON b.app = f.app AND b.digest = f.digest
		WHERE f.app = $1 AND f.version = $2`, []any{version}, []any{&path, &data}, func() error {
		files[string(path)] = data
		return nil
	})
}

// GetFile returns one of a version's files, or nil.
func GetFile(tx database.Tx, version, path string) (data []byte, err error) {
	_, err = tx.Get(`
		SELECT b.data FROM program_files AS f JOIN blobs AS b ON b.app = f.app AND b.digest = f.digest
		WHERE f.app = $1 AND f.version = $2 AND f.path = $3`, []any{version, []byte(path)}, &data)
	return data, err
}

// RemoveIfUnused removes a version that no run and no release refers to.
func RemoveIfUnused(tx database.Tx, version string) error {
	// Most versions are in use. Finding that out first avoids a lock that holds up every start of a run.
	if used, err := isUsed(tx, version); used || err != nil {
		return err
	}
	if err := tx.Lock(useLock); err != nil {
		return err
	}
	if used, err := isUsed(tx, version); used || err != nil {
		return err
	}
	err := tx.Exec(`
		DELETE FROM blobs WHERE app = $1 AND digest IN (SELECT digest FROM program_files WHERE app = $1 AND version = $2)
		AND NOT EXISTS (SELECT 1 FROM program_files AS f WHERE f.app = $1 AND f.digest = blobs.digest AND f.version <> $2)`,
		version)
	if err != nil {
		return err
	}
	return tx.Exec("DELETE FROM program_files WHERE app = $1 AND version = $2", version)
}

func isUsed(tx database.Tx, version string) (bool, error) {
	return tx.Get(`
		SELECT 1 WHERE EXISTS (SELECT 1 FROM runs WHERE app = $1 AND program_version = $2)
		OR EXISTS (SELECT 1 FROM releases WHERE app = $1 AND $2 IN (program_version, static_version))`, []any{version}, new(int))
}
