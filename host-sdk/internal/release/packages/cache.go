package packages

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/filetree"
	"github.com/tierhost/tierhost/records/database"
)

// An unpacked set is a folder named by its digest, with these two in it.
const (
	filesDir = "files"
	infoFile = "set.json" // Its listing, without the files.
)

// A Cache keeps sets unpacked in an app's data directory, which commands may use at the same time as the host.
type Cache struct {
	db  *database.DB
	dir string
}

// NewCache returns the cache in a data directory that exists.
func NewCache(db *database.DB, dataDir string) *Cache {
	return &Cache{db, filepath.Join(app.RealPath(dataDir), "packages")}
}

// Unpack returns the folder of a set. It returns the zero Tree if the set has native code for another platform.
func (c *Cache) Unpack(ctx context.Context, digest string) (app.Tree, error) {
	if !IsDigest(digest) {
		return app.Tree{}, fmt.Errorf("%.70q is not a digest", digest)
	}
	info, err := c.info(digest)
	if err != nil {
		err = c.locked(ctx, func() error { return c.unpack(ctx, digest) })
		if err == nil {
			info, err = c.info(digest)
		}
	}
	if err != nil || !info.runsHere() {
		return app.Tree{}, err
	}
	root := filepath.Join(c.dir, digest, filesDir)
	return app.Tree{Root: root, AppDir: filepath.Join(root, info.AppDir)}, nil
}

// OtherPlatform returns the platform of a set that [Cache.Unpack] has found to be for another, or "".
func (c *Cache) OtherPlatform(digest string) string {
	if info, err := c.info(digest); err == nil && !info.runsHere() {
		return info.Platform
	}
	return ""
}

func (l *listing) runsHere() bool { return l.Platform == "" || l.Platform == thisPlatform }

func (c *Cache) info(digest string) (info listing, err error) {
	text, err := os.ReadFile(filepath.Join(c.dir, digest, infoFile))
	if err == nil {
		err = json.Unmarshal(text, &info)
	}
	return info, err
}

func (c *Cache) locked(ctx context.Context, change func() error) error {
	lock := flock.New(c.dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	return change()
}

// unpack writes infoFile last, so a folder that has one is whole.
func (c *Cache) unpack(ctx context.Context, digest string) error {
	if _, err := c.info(digest); err == nil {
		return nil // Another goroutine or process was first.
	}
	l, err := readListing(c.db.Direct(), digest)
	if err != nil {
		return err
	}
	dir := filepath.Join(c.dir, digest)
	err = errors.Join(os.RemoveAll(dir), os.MkdirAll(filepath.Join(dir, filesDir), 0o700))
	if err == nil && l.runsHere() {
		err = c.writeFiles(ctx, filetree.NewWriter(filepath.Join(dir, filesDir)), l)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	l.Files = nil
	text, _ := json.Marshal(l) // Strings always encode.
	return os.WriteFile(filepath.Join(dir, infoFile), text, 0o600)
}

func (c *Cache) writeFiles(ctx context.Context, tree *filetree.Writer, l listing) error {
	err, chunks := tree.Dir(l.AppDir), newChunkQueue(ctx, c.db, l)
	for i := 0; i < len(l.Files) && err == nil; i++ {
		if file := l.Files[i]; file.Link != "" {
			err = tree.Link(file.Path, file.Link)
		} else {
			err = writeFile(tree, file, chunks)
		}
	}
	if err != nil {
		return err
	}
	return tree.Finish()
}

func writeFile(tree *filetree.Writer, file entry, chunks *chunkQueue) error {
	var modTime time.Time
	if file.ModTime != 0 {
		modTime = time.Unix(file.ModTime, 0)
	}
	size, err := tree.File(file.Path, &fileReader{chunks: chunks, left: len(file.Chunks)}, file.IsExecutable, modTime)
	if err == nil && size != file.Size {
		err = fmt.Errorf("%.200q has %d bytes, and should have %d", file.Path, size, file.Size)
	}
	return err
}

// Trim removes the sets that are not to be kept, unless they were unpacked in the last minutes, as for an upload that
// is being tried.
func (c *Cache) Trim(ctx context.Context, keep map[string]bool) error {
	const minAge = 10 * time.Minute
	entries, _ := os.ReadDir(c.dir) // There is no folder until a set has been unpacked.
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || keep[entry.Name()] || time.Since(info.ModTime()) < minAge {
			continue
		}
		dir := filepath.Join(c.dir, entry.Name())
		err = c.locked(ctx, func() error {
			return errors.Join(os.RemoveAll(filepath.Join(dir, infoFile)), os.RemoveAll(dir))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
