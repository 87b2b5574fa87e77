// Package signing signs what a host hands out, so that any host of the app can trust it when it comes back.
//
// The key is made on first use and kept in the database, so it needs no setting. It only guards access to data that
// is in the same database.
package signing

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"sync/atomic"

	"github.com/tierhost/tierhost/records/database"
)

// A Signer signs for one app.
type Signer struct {
	db  *database.DB
	key atomic.Pointer[[]byte]
}

// New returns the signer of the app in db.
func New(db *database.DB) *Signer { return &Signer{db: db} }

// Sign returns a signature of some texts that is safe in a URL. The first text should name their purpose.
func (s *Signer) Sign(ctx context.Context, texts ...string) (string, error) {
	key, err := s.storedKey()
	if err == nil && key == nil {
		key, err = s.createKey(ctx)
	}
	return sign(key, texts), err
}

// Verify reports whether a signature came from [Signer.Sign] with the same texts. It writes nothing.
func (s *Signer) Verify(signature string, texts ...string) (bool, error) {
	key, err := s.storedKey()
	return key != nil && hmac.Equal([]byte(signature), []byte(sign(key, texts))), err
}

func sign(key []byte, texts []string) string {
	mac := hmac.New(sha256.New, key)
	fmt.Fprintf(mac, "%q", texts)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// storedKey returns nil if there is none yet.
func (s *Signer) storedKey() ([]byte, error) {
	if key := s.key.Load(); key != nil {
		return *key, nil
	}
	var key []byte
	found, err := s.db.Direct().Get("SELECT secret FROM signing_keys WHERE app = $1", nil, &key)
	if err != nil || !found {
		return nil, err
	}
	s.key.Store(&key)
	return key, nil
}

func (s *Signer) createKey(ctx context.Context) ([]byte, error) {
	err := s.db.Write(ctx, func(tx database.Tx) error {
		return tx.Exec("INSERT INTO signing_keys (app, secret) VALUES ($1, $2) ON CONFLICT DO NOTHING", []byte(rand.Text()+rand.Text()))
	})
	if err != nil {
		return nil, err
	}
	return s.storedKey()
}
