package packages

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/releases"
)

// Chunks are written and removed in short transactions, so that the app's own writes never wait long.
const (
	batchBytes  = 4 << 20
	batchChunks = 250
)

// ErrPruned says that a deploy and a prune ran at once.
var ErrPruned = plugin.Errorf(plugin.CodeConflict,
	"some of the release's packages were not sent, or were pruned meanwhile; deploy again")

// Store adds what the database lacks of a set. If it is cut off, it leaves only chunks that the next try can use.
func (s *Set) Store(ctx context.Context, db *database.DB) error {
	if isStored, err := releases.HasPackageSet(db.Direct(), s.Digest); isStored || err != nil {
		return err
	}
	missing, err := releases.MissingChunks(db.Direct(), s.Chunks)
	for err == nil && len(missing) > 0 {
		missing, err = s.storeBatch(ctx, db, missing)
	}
	if err != nil {
		return err
	}
	return db.Write(ctx, func(tx database.Tx) error {
		if err := releases.LockPackages(tx); err != nil {
			return err
		}
		switch missing, err := releases.MissingChunks(tx, s.Chunks); {
		case err != nil:
			return err
		case len(missing) > 0:
			return ErrPruned
		}
		return releases.PutPackageSet(tx, s.Digest, s.Listing)
	})
}

// storeBatch stores the first few chunks. They are sorted, so two deploys of the same ones cannot deadlock.
func (s *Set) storeBatch(ctx context.Context, db *database.DB, digests []string) (rest []string, err error) {
	var batch [][]byte
	for size := 0; size < batchBytes && len(batch) < min(batchChunks, len(digests)); {
		chunk, err := s.ReadChunk(digests[len(batch)])
		if err != nil {
			return nil, err
		}
		batch, size = append(batch, chunk), size+len(chunk)
	}
	return digests[len(batch):], db.Write(ctx, func(tx database.Tx) error { return releases.PutChunks(tx, digests, batch) })
}

func readListing(tx database.Tx, digest string) (l listing, err error) {
	text, err := releases.PackageSet(tx.WithoutTimeout(), digest)
	if err == nil {
		err = json.Unmarshal(text, &l)
	}
	return l, err
}

// Prune removes the sets that inUse does not return, and the chunks that no set lists. It returns the chunks' size.
func Prune(ctx context.Context, db *database.DB, inUse func(database.Tx) (map[string]bool, error)) (freed int64, err error) {
	err = db.Write(ctx, func(tx database.Tx) error { return removeUnusedSets(tx, inUse) })
	if err != nil {
		return 0, err
	}
	listed := listedChunks{sets: map[string]bool{}, chunks: map[string]bool{}}
	if err := listed.update(db.Direct()); err != nil {
		return 0, err
	}
	all, err := releases.Chunks(db.Direct().WithoutTimeout())
	if err != nil {
		return 0, err
	}
	unlisted := slices.DeleteFunc(all, func(digest string) bool { return listed.chunks[digest] })
	for batch := range slices.Chunk(unlisted, batchChunks) {
		if err := db.Write(ctx, func(tx database.Tx) error { return listed.removeOthers(tx, batch, &freed) }); err != nil {
			return freed, err
		}
	}
	return freed, nil
}

func removeUnusedSets(tx database.Tx, inUse func(database.Tx) (map[string]bool, error)) error {
	if err := releases.LockPackages(tx); err != nil {
		return err
	}
	used, err := inUse(tx)
	if err != nil {
		return err
	}
	sets, err := releases.PackageSets(tx)
	for _, digest := range sets {
		if err == nil && !used[digest] {
			err = releases.RemovePackageSet(tx, digest)
		}
	}
	return err
}

// listedChunks are the chunks of the sets that have been read.
type listedChunks struct{ sets, chunks map[string]bool }

// update reads the sets that are new.
func (c listedChunks) update(tx database.Tx) error {
	sets, err := releases.PackageSets(tx)
	for _, digest := range sets {
		if err != nil || c.sets[digest] {
			continue
		}
		var l listing
		l, err = readListing(tx, digest)
		c.sets[digest] = true
		for _, chunk := range l.chunks() {
			c.chunks[chunk] = true
		}
	}
	return err
}

// removeOthers removes those of the candidates that no set lists, not even one that was stored a moment ago.
func (c listedChunks) removeOthers(tx database.Tx, candidates []string, freed *int64) error {
	err := releases.LockPackages(tx)
	if err == nil {
		err = c.update(tx)
	}
	for _, digest := range candidates {
		if err == nil && !c.chunks[digest] {
			var size int64
			size, err = releases.RemoveChunk(tx, digest)
			*freed += size
		}
	}
	return err
}
