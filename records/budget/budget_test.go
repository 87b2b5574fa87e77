package budget

import (
	"testing"
	"time"

	"github.com/tierhost/tierhost/records/database"
)

func TestBudgetIsPerMemberAndUTCDay(t *testing.T) {
	db, err := database.OpenSQLite(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	for i, step := range []struct {
		member, at string
		want       bool
	}{
		{"ann", "2030-01-01T00:00:00Z", true},
		{"ann", "2030-01-01T12:00:00Z", true},
		{"ann", "2030-01-02T00:59:59+01:00", false},
		{"bob", "2030-01-01T23:59:59Z", true},
		{"ann", "2030-01-02T00:00:00Z", true},
		{"ann", "2030-01-02T00:00:00Z", true},
		{"ann", "2030-01-02T00:00:00Z", false},
	} {
		now, _ := time.Parse(time.RFC3339, step.at)
		if granted, err := NewStore(db).Spend(t.Context(), step.member, Fetch, now, 2); err != nil || granted != step.want {
			t.Errorf("step %d: %v, %v", i, granted, err)
		}
	}
}
