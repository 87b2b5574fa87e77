// Package budget enforces daily limits on how often each member may do something.
package budget

import (
	"context"
	"time"

	"github.com/tierhost/tierhost/records/database"
)

// Fetch is the kind of budget that counts web fetches.
const Fetch = "fetch"

// A Store holds the budgets of one app.
type Store struct{ db *database.DB }

// NewStore returns the store in db.
func NewStore(db *database.DB) *Store { return &Store{db} }

// Spend deducts one from a member's budget for the UTC day that contains now. It returns false if the member has
// already reached limit.
func (s *Store) Spend(
	ctx context.Context, member, kind string, now time.Time, limit int64,
) (granted bool, err error) {
	if limit < 1 {
		return false, nil
	}
	err = s.db.WriteIn(ctx, database.Pool(member), func(tx database.Tx) (err error) {
		granted, err = tx.Get(`
			INSERT INTO daily_budgets AS b (app, owner, kind, day, spent) VALUES ($1, $2, $3, $4, 1)
			ON CONFLICT (app, owner, kind) DO UPDATE
			SET day = excluded.day, spent = CASE WHEN b.day = excluded.day THEN b.spent + 1 ELSE 1 END
			WHERE b.day <> excluded.day OR b.spent < $5
			RETURNING spent`, []any{member, kind, now.UTC().Format(time.DateOnly), limit}, new(int64))
		return err
	})
	return granted, err
}
