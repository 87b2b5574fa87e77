package backendtest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/database"
)

// awaitCount returns once a count has the wanted value.
func awaitCount(t *testing.T, conn *pgx.Conn, query string, want int) {
	for got := -1; got != want; time.Sleep(time.Millisecond) {
		check(t, conn.QueryRow(t.Context(), query).Scan(&got))
	}
}

func TestPostgresReadsLittleWhateverItsStatistics(t *testing.T) {
	server, ctx := StartPostgres(t), t.Context()
	queries := [][2]string{
		{"", ""}, {"", "-n"}, {`{"half":1}`, "n"}, {`{"half":1,"rare":7}`, ""}, {`{"half":1,"rare":7}`, "-n"},
		{`{"half":1,"tags":["all"]}`, "-n"}, {`{"tags":["t7"]}`, ""}, {`{"by":{"team":7},"half":1}`, "n"},
	}
	const count = 4000
	for _, analyzed := range []string{"never", "with another app", "last"} {
		t.Run(analyzed, func(t *testing.T) {
			url := server.NewDatabase(t)
			conn := must(pgx.Connect(ctx, url))(t)
			defer conn.Close(ctx)
			// rowsRead is exact because a connection reports its counts when it ends.
			rowsRead := func(app string, use func(*database.DB)) (rows int) {
				must(conn.Exec(ctx, "SELECT pg_stat_reset()"))(t)
				db := must(database.OpenPostgres(ctx, url, app))(t)
				use(db)
				check(t, db.Close())
				awaitCount(t, conn, "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'tierhost'", 0)
				check(t, conn.QueryRow(ctx, `SELECT (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relname LIKE 'record%') +
					(SELECT sum(seq_tup_read) FROM pg_stat_user_tables WHERE relname LIKE 'record%')`).Scan(&rows))
				return rows
			}
			stage := func(name, app string, count int) (rows int) {
				rows = rowsRead(app, func(db *database.DB) {
					Fill(t, db, notes, count)
					for _, query := range queries {
						firstIDs(t, db, query[0], query[1], 1)
					}
				})
				for _, table := range []string{"records", "record_fields", "record_terms"} {
					must(conn.Exec(ctx, "ALTER TABLE "+table+" SET (autovacuum_enabled = false)"))(t)
				}
				if analyzed == name {
					must(conn.Exec(ctx, "ANALYZE"))(t)
				}
				return rows
			}
			stage("with another app", "other", 2000)
			if rows := stage("last", "test", count); rows > 10*count {
				t.Errorf("importing %d records and building five indexes read %d rows", count, rows)
			}
			for _, query := range queries {
				// After five runs, PostgreSQL may change to a plan that ignores the arguments.
				const runs = 8
				rows := rowsRead("test", func(db *database.DB) {
					for range runs {
						expect(t, len(firstIDs(t, db, query[0], query[1], 5)), 5)
					}
				})
				if rows/runs > count*3/4 {
					t.Errorf("%s by %q read %d rows", query[0], query[1], rows/runs)
				}
			}
			for _, query := range []records.Query{
				{Range: []byte(`{"n":{"gte":500}}`), Sort: "n"}, {Range: []byte(`{"n":{"lt":500}}`), Sort: "-n"},
				{Range: []byte(`{"n":{"gte":9}}`)}, {Range: []byte(`{"n":{"gte":900,"lt":920}}`)},
				{Range: []byte(`{"n":{"gte":9}}`), Where: []byte(`{"half":1}`), Sort: "n"}, {Prefix: "003"}, {Prefix: "0031", Sort: "-n"},
			} {
				const runs = 8
				query.Limit = 5
				rows := rowsRead("test", func(db *database.DB) {
					for range runs {
						expect(t, len(must(records.NewStore(db).Query(ctx, notes, query))(t).Records), 5)
					}
				})
				if rows/runs > count/2 {
					t.Errorf("range %s, prefix %q by %q read %d rows", query.Range, query.Prefix, query.Sort, rows/runs)
				}
			}
		})
	}
}

func TestAQueryOnPostgresEndsWithItsCall(t *testing.T) {
	url := StartPostgres(t).NewDatabase(t)
	db := closing(t, must(database.OpenPostgres(t.Context(), url, "test"))(t))
	put(t, db, "a", `{"n":1}`)
	firstIDs(t, db, "", "n", 1)
	locker, watcher := must(pgx.Connect(t.Context(), url))(t), must(pgx.Connect(t.Context(), url))(t)
	defer locker.Close(t.Context())
	defer watcher.Close(t.Context())
	must(locker.Exec(t.Context(), "BEGIN; LOCK record_fields"))(t)

	ctx, cancel := context.WithCancelCause(t.Context())
	ended, timedOut := make(chan error), errors.New("the call timed out")
	go func() {
		_, err := records.NewStore(db).Query(ctx, notes, records.Query{Sort: "n", Limit: 1})
		ended <- err
	}()
	const waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
	awaitCount(t, watcher, waiting, 1)
	cancel(timedOut)
	expect(t, <-ended, timedOut)
	awaitCount(t, watcher, waiting, 0)
}

func TestWritesOfAnEarlierHostReachTheNewIndexes(t *testing.T) {
	db := StartPostgres(t).Open(t)()
	const where = `{"tags":["a"]}`
	put(t, db, "1", where)
	expect(t, firstIDs(t, db, where, "", 9), []string{"1"})
	// A host of schema version 3 stores a record with a row for each indexed field.
	write(t, db, func(tx database.Tx) {
		check(t, tx.Exec("INSERT INTO records VALUES ($1, '', 'notes', '2', 1, $2, $3)", len(where), where))
		check(t, tx.Exec(`INSERT INTO record_fields (app, owner, collection, id, field, rank, sort_key)
			SELECT app, owner, collection, '2', field, 2, '\x00' FROM indexed_fields WHERE app = $1`))
	})
	expect(t, firstIDs(t, db, where, "", 9), []string{"1", "2"})
	expect(t, countRows(t, db, "record_fields"), 0)
}

// With few rows and no statistics, PostgreSQL sees no difference between a record's entry and all entries of a field.
func TestARangeOnPostgresTestsEachRecordByItsKey(t *testing.T) {
	url, ctx := StartPostgres(t).NewDatabase(t), t.Context()
	conn := must(pgx.Connect(ctx, url))(t)
	defer conn.Close(ctx)
	const count = 2000
	for i, query := range []records.Query{{}, {Where: []byte(`{"half":1}`)}, {Sort: "half"}} {
		db := must(database.OpenPostgres(ctx, url, "test"))(t)
		if i == 0 {
			Fill(t, db, notes, count)
			firstIDs(t, db, `{"half":1}`, "n", 1)
		}
		query.Range, query.Limit = []byte(`{"n":{"gte":500}}`), 5
		for range 8 {
			expect(t, len(must(records.NewStore(db).Query(ctx, notes, query))(t).Records), 5)
		}
		check(t, db.Close())
	}
	awaitCount(t, conn, "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'tierhost'", 0)
	var scans int
	check(t, conn.QueryRow(ctx, "SELECT sum(idx_scan) FROM pg_stat_user_indexes WHERE indexrelname LIKE '%scending'").Scan(&scans))
	if scans > 500 {
		t.Errorf("24 queries searched the indexes of fields %d times", scans)
	}
}
