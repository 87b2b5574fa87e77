package hostsdk

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/app/datadir"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/move"
	"github.com/tierhost/tierhost/records/releases"
	"github.com/tierhost/tierhost/records/secrets"
)

// CopyOptions say where [CopyData] copies to.
type CopyOptions struct {
	// To is a postgres:// URL, or "sqlite:" and a data directory.
	To string
	// SecretKey encrypts the secrets in the target. It defaults to TIERHOST_TARGET_SECRET_KEY, and then to the same
	// key as [Options.SecretKey].
	SecretKey string
	// OnRow, if set, is called for each row as it is copied.
	OnRow func(table string)
}

// Copied says what [CopyData] has done.
type Copied struct {
	From      string           `json:"from"`
	To        string           `json:"to"`
	Rows      map[string]int64 `json:"rows"` // By table.
	MovedRuns int64            `json:"moved_runs"`
}

// CopyData copies all of an app's data to another database, and verifies the copy. Unfinished runs continue only in
// the target. It returns a conflict error if a host is serving the app from either database, or if the target already
// holds the app.
func CopyData(ctx context.Context, options Options, what CopyOptions) (copied Copied, err error) {
	if options, err = options.Locate(); err != nil {
		return copied, err
	}
	state := options.workspace(false).Last()
	if problems := slices.Concat(state.SettingsProblems, state.ManifestProblems); len(problems) > 0 {
		return copied, plugin.ProblemsError(plugin.CodeBadRequest, problems...)
	}
	source, err := options.storage(state)
	if err != nil {
		return copied, err
	}
	target, err := source.target(what)
	if err != nil {
		return copied, err
	}
	copied.From, _ = source.name() // Both names were validated above.
	copied.To, _ = target.name()
	switch {
	case copied.From == copied.To:
		return copied, plugin.Errorf(plugin.CodeBadRequest, "the source and the target are both %s", copied.To)
	case source.url == "" && !database.HasSQLite(source.dataDir):
		return copied, plugin.Errorf(plugin.CodeNotFound,
			"there is no data in %s; name the source with --data or --database", source.dataDir)
	}
	if what.OnRow == nil {
		what.OnRow = func(string) {}
	}
	err = source.withoutHosts(ctx, func(from *database.DB) error {
		active, _ := releases.Active(from.Direct())
		if options.Release != "" && source.url == "" && active.Name != options.Release {
			return plugin.Errorf(plugin.CodeNotFound,
				"%s has no release of %q; run this in the app's folder, with no name", from, options.Release)
		}
		return target.withoutHosts(ctx, func(to *database.DB) error {
			fromSide := move.Side{DB: from, Secrets: source.readableSecrets(from)}
			toSide := move.Side{DB: to, Secrets: target.secrets(to)}
			result, err := move.App(ctx, fromSide, toSide, what.OnRow)
			copied.Rows, copied.MovedRuns = result.Rows, result.MovedRuns
			if err != nil || result.Rows["secrets"]+result.Rows["accounts"] == 0 {
				return err
			}
			return target.secrets(to).KeepKey()
		})
	})
	return copied, errcode.Add(err)
}

func (s storage) target(what CopyOptions) (target storage, err error) {
	key := cmp.Or(what.SecretKey, os.Getenv("TIERHOST_TARGET_SECRET_KEY"), s.key)
	target = storage{url: what.To, app: s.app, env: s.env, key: key, log: s.log}
	if dir, isSQLite := strings.CutPrefix(what.To, "sqlite:"); isSQLite && dir != "" {
		target.url = ""
		target.dataRoot, err = filepath.Abs(strings.TrimPrefix(dir, "//"))
		target.dataDir = datadir.OfEnv(target.dataRoot, s.env)
		return target, err
	}
	if !database.IsPostgres(what.To) {
		return target, plugin.Errorf(plugin.CodeBadRequest,
			"the target must be a postgres:// URL, or sqlite: and a data directory")
	}
	_, err = target.name()
	return target, err
}

// readableSecrets returns the source's secret store. If the configured key cannot decrypt the secrets, it falls back
// to the key file, because that key may be meant for the target.
func (s storage) readableSecrets(db *database.DB) *secrets.Store {
	if s.secrets(db).CheckKey() != nil && s.url == "" {
		s.key = ""
	}
	return s.secrets(db)
}

// withoutHosts opens the database and calls use, unless a host is serving the app from it.
func (s storage) withoutHosts(ctx context.Context, use func(*database.DB) error) error {
	db, err := s.open(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	live, err := db.HasHosts(ctx)
	if s.url == "" {
		var claim io.Closer
		if claim, err = datadir.Claim(s.dataDir); err == nil {
			defer claim.Close()
		}
		live = err != nil && plugin.AsError(err).Code == plugin.CodeConflict
	}
	switch {
	case live:
		return plugin.Errorf(plugin.CodeConflict, "a host is serving the app from %s; stop every one first", db)
	case err != nil:
		return err
	}
	return use(db)
}
