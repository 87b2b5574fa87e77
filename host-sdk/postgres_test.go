package hostsdk_test

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tierhost/tierhost/records/backendtest"
)

func TestTwoHostsThroughPgBouncer(t *testing.T) {
	t.Parallel()
	server := backendtest.StartPostgres(t)
	url := server.BehindPgBouncer(t, server.NewDatabase(t))
	first, second := newBench(t, "python", flowOps), newBench(t, "python", flowOps)
	for _, b := range []*bench{first, second} {
		b.usePostgres(url)
		b.open()
	}
	id := first.flow(`{"step": "a"}, {"wait": "go"}, {"step": "b"}`)
	first.reaches(id, "waiting")
	second.decode(second.api("POST", "/runs/"+id+"/signals/go", "{}"), 200)
	first.reaches(id, "completed")
	first.expectWords(first.logged()+second.logged(), "!ERROR")
}

func TestOnlyTheHostsOwnJobsAreCleanedUp(t *testing.T) {
	t.Parallel()
	b := newBench(t, "python", flowOps)
	b.usePostgres(backendtest.StartPostgres(t).NewDatabase(t))
	b.open()
	conn, err := pgx.Connect(t.Context(), b.options.Database)
	b.check(err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), `INSERT INTO river_job (kind, args, max_attempts, state, attempted_at, finalized_at) VALUES
		('theirs', '{}', 1, 'completed', now() - interval '1 hour', now() - interval '1 hour'),
		('theirs', '{}', 1, 'running', now() - interval '3 days', NULL)`)
	b.check(err)

	b.reaches(b.flow(`{"step": "a"}`), "completed")
	var jobs string
	b.await("the host's job to be deleted", func() bool {
		const query = "SELECT coalesce(string_agg(kind || ' ' || state, ', ' ORDER BY id), '') FROM river_job"
		b.check(conn.QueryRow(t.Context(), query).Scan(&jobs))
		return jobs == "theirs completed, theirs running"
	})
	// The leader is what would clean up the other jobs, some seconds later.
	var leaders int
	b.check(conn.QueryRow(t.Context(), "SELECT count(*) FROM river_leader").Scan(&leaders))
	if leaders > 0 {
		t.Error("the host has become River's leader")
	}
}
