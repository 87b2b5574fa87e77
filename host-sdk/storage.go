package hostsdk

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/datadir"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/secrets"
)

const secretKeyFile = "secret.key"

var errNoName = plugin.Errorf(plugin.CodeBadRequest,
	`apps share a PostgreSQL database by name; give %s a "name" of 1 to 200 bytes`, app.ManifestName)

// A storage says where an app's data is.
type storage struct {
	url               string // Empty for SQLite.
	dataDir, dataRoot string
	app, env          string
	key               string // The key that encrypts secrets, or empty to use the key file in dataDir.
	log               hclog.Logger
}

// storage returns the location of the app's data. The options must already have been located.
func (o Options) storage(state *app.State) (storage, error) {
	s := storage{
		url:      cmp.Or(o.Database, os.Getenv("TIERHOST_DATABASE"), state.Settings.Host.Database),
		dataDir:  o.EnvDataDir(),
		dataRoot: o.location().DataRoot,
		env:      o.Env,
		app:      cmp.Or(o.Release, state.Manifest.Name),
		key:      cmp.Or(o.SecretKey, os.Getenv("TIERHOST_SECRET_KEY")),
		log:      o.Logger,
	}
	if s.url == "sqlite" {
		s.url = ""
	}
	_, err := s.name()
	return s, err
}

// name identifies the database, without a password.
func (s storage) name() (string, error) {
	if s.url == "" {
		return database.SQLiteName(s.dataDir), nil
	}
	name, err := database.NameOf(s.url)
	if err != nil {
		return "", plugin.Errorf(plugin.CodeBadRequest, "the database is refused: %v", err)
	}
	return name, nil
}

func (s storage) databaseKey() string { return app.DatabaseKey(s.app, s.env) }

func (s storage) prepareDir() error {
	if err := datadir.Prepare(s.dataRoot); err != nil || s.dataDir == s.dataRoot {
		return err
	}
	return datadir.Prepare(s.dataDir)
}

// claimDir makes this the only host that serves from the data directory, until the result is closed.
func (s storage) claimDir() (io.Closer, error) {
	if err := s.prepareDir(); err != nil {
		return nil, err
	}
	return datadir.Claim(s.dataDir)
}

func (s storage) open(ctx context.Context) (db *database.DB, err error) {
	switch {
	case s.url == "":
		if err := s.prepareDir(); err != nil {
			return nil, err
		}
		db, err = database.OpenSQLite(ctx, s.dataDir)
	case !app.IsName(s.app):
		return nil, errNoName
	default:
		db, err = database.OpenPostgres(ctx, s.url, s.databaseKey())
	}
	if err != nil {
		return nil, plugin.Errorf(plugin.CodeUnavailable, "%v", err)
	}
	if warning := db.Warning(); warning != "" {
		s.log.Warn(warning)
	}
	return db, nil
}

// keyFile returns the path of the secret key's file. It returns "" on PostgreSQL, where every host needs the same key.
func (s storage) keyFile() string {
	if s.url != "" {
		return ""
	}
	return filepath.Join(s.dataDir, secretKeyFile)
}

func (s storage) secrets(db *database.DB) *secrets.Store {
	return secrets.NewStore(db, s.key, s.keyFile())
}

// unsetSecrets returns a problem for each secret that the manifest uses and that is not set. It does not create a
// SQLite database if there is none yet.
func (s storage) unsetSecrets(ctx context.Context, manifest *app.Manifest) ([]Problem, error) {
	if len(manifest.Secrets) == 0 || s.url == "" && !database.HasSQLite(s.dataDir) {
		return manifest.UnsetSecrets(nil), nil
	}
	db, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	names, err := s.secrets(db).Names()
	return manifest.UnsetSecrets(names), errors.Join(errcode.Add(err), db.Close())
}

// An Identity identifies one app's data.
type Identity struct {
	Database string `json:"database"` // Without a password.
	App      string `json:"app"`      // Empty for SQLite, which holds one app.
}

func (s storage) identity() (id Identity) {
	id.Database, _ = s.name() // The name was checked when s was made.
	if s.url != "" {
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
	s, err := options.storage(options.workspace(false).Last())
	return s.identity(), err
}
