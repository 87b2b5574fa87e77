package secrets

import (
	"context"
	"crypto/cipher"
	"crypto/rand"
	"fmt"

	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/database"
)

// An AccountID names the account of one member, or of the app if Member is empty, at one connection.
type AccountID struct{ Member, Connection string }

// label binds a sealed value to its row. It has spaces, so it is no secret's name.
func (id AccountID) label() string {
	return fmt.Sprintf("the account of %q at %s", id.Member, id.Connection)
}

// An Account is a stored credential. The migration explains each field.
type Account struct {
	AccountID
	Value, Revision, Problem   string
	RefreshingUntil, UpdatedAt int64
}

const ofAccount = " app = $1 AND member = $2 AND connection = $3"

func (s *Store) accountsWhere(tx database.Tx, clause string, args ...any) (found []*Account, err error) {
	var row Account
	var sealed []byte
	err = tx.Each(
		"SELECT member, connection, sealed, revision, problem, refreshing_until, updated_at FROM accounts WHERE app = $1 "+clause,
		args, []any{&row.Member, &row.Connection, &sealed, &row.Revision, &row.Problem, &row.RefreshingUntil, &row.UpdatedAt},
		func() error {
			row.Value = string(sealed)
			found = append(found, new(row))
			return nil
		})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	aead, err := s.cipher(false)
	for i := 0; err == nil && i < len(found); i++ {
		found[i].Value, err = s.decrypt(aead, found[i].label(), []byte(found[i].Value))
	}
	return found, err
}

// Account returns an account, or nil if there is none.
func (s *Store) Account(tx database.Tx, id AccountID) (*Account, error) {
	found, err := s.accountsWhere(tx, "AND member = $2 AND connection = $3", id.Member, id.Connection)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// AccountsFor returns a member's accounts and the app's own.
func (s *Store) AccountsFor(member string) ([]*Account, error) {
	return s.accountsWhere(s.db.Direct(), "AND member IN ('', $2)", member)
}

// MemberAccounts returns up to limit accounts of members at a connection. Those with a problem come first.
func (s *Store) MemberAccounts(connection string, limit int) ([]*Account, error) {
	return s.accountsWhere(s.db.Direct(), "AND member <> '' AND connection = $2 ORDER BY problem = '', member LIMIT $3",
		connection, limit)
}

// LockAccount keeps other transactions from an account, which need not exist.
func LockAccount(tx database.Tx, id AccountID) error {
	return tx.Lock("account", id.Member, id.Connection)
}

// PutAccount stores a new value for an account that the transaction has locked, and syncs it to disk.
func (s *Store) PutAccount(tx database.Tx, id AccountID, value string) (*Account, error) {
	if len(value) > maxValueBytes {
		return nil, records.Refuse(records.TooLarge, "a credential is at most %d bytes", maxValueBytes)
	}
	aead, err := s.cipherForWriting(tx)
	if err != nil {
		return nil, err
	}
	tx.SyncOnCommit() // The service may have revoked the value that this one replaces.
	account := &Account{AccountID: id, Value: value, Revision: rand.Text(), UpdatedAt: tx.Now()}
	return account, putAccount(tx, aead, account)
}

func putAccount(tx database.Tx, aead cipher.AEAD, a *Account) error {
	tx.Announce(Topic)
	return tx.Exec(`
		INSERT INTO accounts (app, member, connection, sealed, revision, problem, refreshing_until, updated_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (app, member, connection)
		DO UPDATE SET sealed = $4, revision = $5, problem = $6, refreshing_until = $7, updated_at = $8`,
		a.Member, a.Connection, aead.Seal(nil, nil, []byte(a.Value), []byte(a.label())),
		a.Revision, a.Problem, a.RefreshingUntil, a.UpdatedAt)
}

// SetProblem stores why an account must be connected again, unless it has a newer value by now.
func SetProblem(tx database.Tx, a *Account, problem string) error {
	tx.Announce(Topic)
	return tx.Exec("UPDATE accounts SET problem = $5 WHERE"+ofAccount+" AND revision = $4",
		a.Member, a.Connection, a.Revision, problem)
}

// SetRefreshingUntil stores the lease on an account's refresh, unless it has a newer value by now.
func SetRefreshingUntil(tx database.Tx, a *Account, until int64) error {
	return tx.Exec("UPDATE accounts SET refreshing_until = $5 WHERE"+ofAccount+" AND revision = $4",
		a.Member, a.Connection, a.Revision, until)
}

// DeleteAccount removes an account. It needs no key.
func (s *Store) DeleteAccount(ctx context.Context, id AccountID) (found bool, err error) {
	err = s.db.Write(ctx, func(tx database.Tx) (err error) {
		if err := LockAccount(tx, id); err != nil {
			return err
		}
		tx.Announce(Topic)
		found, err = tx.Get("DELETE FROM accounts WHERE"+ofAccount+" RETURNING member", []any{id.Member, id.Connection}, new(string))
		return err
	})
	return found, err
}
