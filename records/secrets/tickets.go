package secrets

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/tierhost/tierhost/records/database"
)

// ticketLabel binds a ticket to its purpose, and to its app, since apps may share a key.
func (s *Store) ticketLabel(purpose string) []byte {
	return fmt.Appendf(nil, "ticket %q %q", s.db.App(), purpose)
}

// Seal encrypts a value for one purpose, so that it can be handed out and trusted when it comes back.
func (s *Store) Seal(ctx context.Context, purpose string, value []byte) ([]byte, error) {
	aead, err := s.cipher(false)
	if err != nil {
		err = s.db.Write(ctx, func(tx database.Tx) (err error) {
			aead, err = s.cipherForWriting(tx)
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	return aead.Seal(nil, nil, value, s.ticketLabel(purpose)), nil
}

// Unseal reverses [Store.Seal]. It returns nil for anything that was not sealed with this key for this purpose.
func (s *Store) Unseal(purpose string, sealed []byte) []byte {
	aead, err := s.cipher(false)
	if err != nil {
		return nil
	}
	value, _ := aead.Open(nil, nil, sealed, s.ticketLabel(purpose))
	return value
}

func hashState(state string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(state))) }

// PutSignIn stores an OAuth sign-in that has begun, in place of any earlier one for that account.
func (s *Store) PutSignIn(ctx context.Context, id AccountID, state string, value []byte, now, expiresAt int64) error {
	sealed, err := s.Seal(ctx, state, value)
	if err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx database.Tx) error {
		if err := tx.Exec("DELETE FROM sign_ins WHERE app = $1 AND expires_at <= $2", now); err != nil {
			return err
		}
		return tx.Exec(`
			INSERT INTO sign_ins (app, member, connection, state_hash, sealed, expires_at) VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (app, member, connection) DO UPDATE SET state_hash = $4, sealed = $5, expires_at = $6`,
			id.Member, id.Connection, hashState(state), sealed, expiresAt)
	})
}

// TakeSignIn removes a sign-in and returns its value, or nil if it is unknown, used or expired.
func (s *Store) TakeSignIn(ctx context.Context, state string, now int64) ([]byte, error) {
	const where = " FROM sign_ins WHERE app = $1 AND state_hash = $2 AND expires_at > $3"
	args := []any{hashState(state), now}
	// Anyone can send a state, so an unknown one must not take the write lock.
	if found, err := s.db.Direct().Get("SELECT 1"+where, args, new(int)); !found {
		return nil, err
	}
	var sealed []byte
	err := s.db.Write(ctx, func(tx database.Tx) error {
		sealed = nil
		_, err := tx.Get("DELETE"+where+" RETURNING sealed", args, &sealed)
		return err
	})
	if err != nil {
		return nil, err
	}
	return s.Unseal(state, sealed), nil
}
