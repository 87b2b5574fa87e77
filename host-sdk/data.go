package hostsdk

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/datadir"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/secrets"
)

const secretKeyFile = "secret.key"

// A site is where an app's data is.
type site struct {
	url     string // Empty for SQLite.
	dataDir string
	app     string
	key     string // Of the secrets; empty for the file in dataDir.
}

// site gives that of options that have been located.
func (o Options) site(state *app.State) (site, error) {
	s := site{
		url: cmp.Or(o.Database, os.Getenv("TIERHOST_DATABASE"), state.Settings.Host.Database), dataDir: o.DataDir,
		app: cmp.Or(o.Release, state.Manifest.Name), key: cmp.Or(o.SecretKey, os.Getenv("TIERHOST_SECRET_KEY")),
	}
	if s.url == "sqlite" {
		s.url = ""
	}
	_, err := s.name()
	return s, err
}

// name tells the database from others, without a password.
func (s site) name() (string, error) {
	if s.url == "" {
		return database.SQLiteName(s.dataDir), nil
	}
	name, err := database.NameOf(s.url)
	if err != nil {
		return "", plugin.Errorf(plugin.CodeBadRequest, "the database is refused: %v", err)
	}
	return name, nil
}

func (s site) open(ctx context.Context, serves bool) (db *database.DB, err error) {
	switch {
	case s.url == "":
		if err := datadir.Prepare(s.dataDir); err != nil {
			return nil, err
		}
		db, err = database.OpenSQLite(ctx, s.dataDir)
	case !app.IsName(s.app):
		return nil, plugin.Errorf(plugin.CodeBadRequest, `apps share a PostgreSQL database by name; give %s a "name" of 1 to 200 bytes`, app.ManifestName)
	default:
		db, err = database.OpenPostgres(ctx, s.url, s.app, serves)
	}
	if err != nil {
		return nil, plugin.Errorf(plugin.CodeUnavailable, "%v", err)
	}
	return db, nil
}

// secrets has no key file on PostgreSQL, where every host needs the same key.
func (s site) secrets(db *database.DB) *secrets.Store {
	if s.url != "" {
		return secrets.NewStore(db, s.key, "")
	}
	return secrets.NewStore(db, s.key, filepath.Join(s.dataDir, secretKeyFile))
}

// unsetSecrets makes no SQLite database where there is none.
func (s site) unsetSecrets(ctx context.Context, manifest *app.Manifest) ([]Problem, error) {
	if len(manifest.Secrets) == 0 || s.url == "" && !database.HasSQLite(s.dataDir) {
		return manifest.UnsetSecrets(nil), nil
	}
	db, err := s.open(ctx, false)
	if err != nil {
		return nil, err
	}
	names, err := s.secrets(db).Names()
	return manifest.UnsetSecrets(names), errors.Join(errcode.Add(err), db.Close())
}

// An Identity tells one app's data from any other's.
type Identity struct {
	Database string `json:"database"` // Without a password.
	App      string `json:"app"`      // Empty for SQLite, which holds one app.
}

func (s site) identity() (id Identity) {
	if id.Database, _ = s.name(); s.url != "" { // It was checked as the site was made.
		id.App = s.app
	}
	return id
}

// Identify says which data [Open] would use. It opens nothing, and needs no app.
func Identify(options Options) (Identity, error) {
	options, err := options.locate()
	if err != nil {
		return Identity{}, err
	}
	s, err := options.site(options.workspace(false).Last())
	return s.identity(), err
}
