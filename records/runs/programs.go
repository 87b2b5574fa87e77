package runs

import (
	"crypto/sha256"
	"fmt"

	"github.com/tierhost/tierhost/records/database"
)

// PutProgram stores a version's files, by content, unless it is there. files is called only then.
func PutProgram(tx database.Tx, version string, files func() map[string][]byte) error {
	stored, err := tx.Get("SELECT digest FROM program_files WHERE app = $1 AND version = $2 LIMIT 1", []any{version}, new(string))
	if stored || err != nil {
		return err
	}
	for path, data := range files() {
		digest := fmt.Sprintf("%x", sha256.Sum256(data))
		if err := tx.Exec("INSERT INTO blobs (app, digest, data) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", digest, append([]byte{}, data...)); err != nil {
			return err
		}
		if err := tx.Exec("INSERT INTO program_files (app, version, path, digest) VALUES ($1, $2, $3, $4)", version, []byte(path), digest); err != nil {
			return err
		}
	}
	return nil
}

// GetProgram returns a version's files by path, and none if it is not stored.
func GetProgram(tx database.Tx, version string) (map[string][]byte, error) {
	files := map[string][]byte{}
	var path, data []byte
	return files, tx.Each(`
		SELECT f.path, b.data FROM program_files AS f JOIN blobs AS b ON b.app = f.app AND b.digest = f.digest
		WHERE f.app = $1 AND f.version = $2`, []any{version}, []any{&path, &data}, func() error {
		files[string(path)] = data
		return nil
	})
}

// GetProgramFile returns one of a version's files, or nil.
func GetProgramFile(tx database.Tx, version, path string) (data []byte, err error) {
	_, err = tx.Get(`
		SELECT b.data FROM program_files AS f JOIN blobs AS b ON b.app = f.app AND b.digest = f.digest
		WHERE f.app = $1 AND f.version = $2 AND f.path = $3`, []any{version, []byte(path)}, &data)
	return data, err
}
