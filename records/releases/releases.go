// Package releases stores an app's releases, of which one is active, with their packages, the hosts that serve them
// and the git branch that they come from. Its functions work within the caller's transaction.
package releases

import (
	"cmp"
	"slices"

	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/programs"
)

// Topic is announced when another release becomes active, and when a host or the link has news.
const Topic database.Topic = "releases"

// lockName names the lock that lets only one transaction at a time number or activate a release.
const lockName = "releases"

// A Release is an immutable version of an app. The migration that creates its table explains each field.
type Release struct {
	Number                              int
	Name, ProgramVersion, StaticVersion string
	Packages, Commit                    string
	CreatedAt                           int64
	Active                              bool
}

const columns = "number, name, program_version, static_version, packages, commit_id, created_at, active"

func (r *Release) fields() []any {
	return []any{&r.Number, &r.Name, &r.ProgramVersion, &r.StaticVersion, &r.Packages, &r.Commit, &r.CreatedAt, &r.Active}
}

func releasesWhere(tx database.Tx, clause string, args ...any) (found []Release, err error) {
	var row Release
	err = tx.Each("SELECT "+columns+" FROM releases WHERE app = $1 AND "+clause, args, row.fields(), func() error {
		found = append(found, row)
		return nil
	})
	return found, err
}

// newestWhere returns the newest release that matches clause, or the error notFound if there is none.
func newestWhere(tx database.Tx, notFound error, clause string, args ...any) (Release, error) {
	found, err := releasesWhere(tx, clause+" ORDER BY number DESC LIMIT 1", args...)
	if err != nil || len(found) == 0 {
		return Release{}, cmp.Or(err, notFound)
	}
	return found[0], nil
}

// List returns the latest releases, newest first.
func List(tx database.Tx, limit int) ([]Release, error) {
	return releasesWhere(tx, "TRUE ORDER BY number DESC LIMIT $2", limit)
}

// Get returns one release.
func Get(tx database.Tx, number int) (Release, error) {
	notFound := records.Refuse(records.NotFound, "there is no release %d; see `tierhost releases`", number)
	return newestWhere(tx, notFound, "number = $2", number)
}

// Active returns the release that hosts should serve.
func Active(tx database.Tx) (Release, error) {
	notFound := records.Refuse(records.NotFound, "the app has no release; make one with `tierhost deploy`")
	return newestWhere(tx, notFound, "active")
}

// Add stores a release under the next number, and makes it active. Its files must already be stored.
func Add(tx database.Tx, r Release) (Release, error) {
	if err := tx.Lock(lockName); err != nil {
		return r, err
	}
	last, err := newestWhere(tx, nil, "TRUE")
	if err != nil {
		return r, err
	}
	r.Number, r.CreatedAt, r.Active = last.Number+1, tx.Now(), false
	const insert = "INSERT INTO releases (app, " + columns + ") VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)"
	if err := tx.Exec(insert, r.fields()...); err != nil {
		return r, err
	}
	return activate(tx, r)
}

// Rollback activates the release with the given number or, if number is 0, the one before the active release.
func Rollback(tx database.Tx, number int) (Release, error) {
	if err := tx.Lock(lockName); err != nil {
		return Release{}, err
	}
	target, err := Active(tx)
	switch {
	case err != nil:
	case number == 0:
		notFound := records.Refuse(records.Conflict,
			"release %d is the first, so there is none to go back to", target.Number)
		target, err = newestWhere(tx, notFound, "number < $2", target.Number)
	default:
		target, err = Get(tx, number)
	}
	if err != nil {
		return target, err
	}
	return activate(tx, target)
}

func activate(tx database.Tx, r Release) (Release, error) {
	if err := tx.Exec("UPDATE releases SET active = FALSE WHERE app = $1 AND active"); err != nil {
		return r, err
	}
	r.Active = true
	tx.Announce(Topic)
	return r, tx.Exec("UPDATE releases SET active = TRUE WHERE app = $1 AND number = $2", r.Number)
}

// Prune removes the releases before the newest keep, and returns their numbers. It spares the active one, and those
// for which isNeeded is true.
func Prune(tx database.Tx, keep int, isNeeded func(Release) bool) (removed []int, err error) {
	if err := tx.Lock(lockName); err != nil {
		return nil, err
	}
	all, err := releasesWhere(tx, "TRUE ORDER BY number DESC")
	if err != nil {
		return nil, err
	}
	// The newest always stays, so that no number is given twice.
	for _, r := range slices.Backward(all[min(max(keep, 1), len(all)):]) {
		if r.Active || isNeeded(r) {
			continue
		}
		if err := tx.Exec("DELETE FROM releases WHERE app = $1 AND number = $2", r.Number); err != nil {
			return nil, err
		}
		for _, version := range []string{r.ProgramVersion, r.StaticVersion} {
			if err := programs.RemoveIfUnused(tx, version); err != nil {
				return nil, err
			}
		}
		removed = append(removed, r.Number)
	}
	tx.Announce(Topic)
	return removed, nil
}

// Versions returns the program versions of all releases.
func Versions(tx database.Tx) ([]string, error) {
	return column(tx, "SELECT DISTINCT program_version FROM releases WHERE app = $1")
}

// Apps returns the names under which any app of a shared database has a release or a link, or has been taken on by a
// host since a time.
func Apps(tx database.Tx, since int64) ([]string, error) {
	return column(tx, `SELECT app FROM releases WHERE active AND $1::text IS NOT NULL
		UNION SELECT app FROM git_links UNION SELECT app FROM hosts WHERE updated_at > $2`, since)
}

// column returns the values of a query's only column.
func column(tx database.Tx, query string, args ...any) (values []string, err error) {
	var value string
	err = tx.Each(query, args, []any{&value}, func() error {
		values = append(values, value)
		return nil
	})
	return values, err
}
