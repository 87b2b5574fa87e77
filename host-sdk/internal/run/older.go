package run

import (
	"sync"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/programs"
	"github.com/tierhost/tierhost/records/runs"
)

const (
	// maxOlderVersions is how many versions are kept ready besides the current one. Each holds a worker.
	maxOlderVersions = 4
	// olderVersionsMaxAge bounds how often the unfinished runs are looked through.
	olderVersionsMaxAge = time.Second
)

// olderVersions are the stored versions of the program that unfinished runs will need soonest.
type olderVersions struct {
	mu       sync.Mutex
	byID     map[string]app.Version
	current  string // The app's version when they were listed.
	listedAt time.Time
}

// OlderVersions returns the versions that should stay loaded, so that their runs wake as promptly as others.
// If the database does not answer, it returns the same ones as before.
func (e *Engine) OlderVersions() (versions []app.Version) {
	o, current := &e.older, e.Workspace.Last().ID()
	o.mu.Lock()
	known, isFresh := o.byID, o.current == current && time.Since(o.listedAt) < olderVersionsMaxAge
	o.mu.Unlock()
	if !isFresh {
		if listed, err := e.listOlderVersions(current); err == nil {
			o.mu.Lock()
			known, o.byID, o.current, o.listedAt = listed, listed, current, time.Now()
			o.mu.Unlock()
		}
	}
	for _, version := range known {
		versions = append(versions, version)
	}
	return versions
}

func (e *Engine) listOlderVersions(current string) (map[string]app.Version, error) {
	ids, err := runs.VersionsInUse(e.DB.Direct(), current, maxOlderVersions)
	if err != nil {
		return nil, err
	}
	listed := map[string]app.Version{}
	for _, id := range ids {
		version, unusable, err := e.storedVersion(e.DB.Direct(), id)
		if err != nil {
			return nil, err
		}
		if unusable == nil {
			listed[id] = version
		}
	}
	return listed, nil
}

// storedVersion returns a version from memory or from the database. unusable says what is wrong with one that is stored.
func (e *Engine) storedVersion(tx database.Tx, id string) (version app.Version, unusable, err error) {
	e.older.mu.Lock()
	version, known := e.older.byID[id]
	e.older.mu.Unlock()
	if known {
		return version, nil, nil
	}
	files, err := programs.Get(tx, id)
	if err == nil {
		version, unusable = app.RestoreVersion(files)
	}
	return version, unusable, err
}
