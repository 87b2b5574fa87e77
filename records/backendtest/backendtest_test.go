package backendtest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/database"
)

func TestBothBackEnds(t *testing.T) { Each(t, Run) }

func TestPostgres(t *testing.T) {
	server := StartPostgres(t)
	url, ctx := server.NewDatabase(t), t.Context()
	conn := must(pgx.Connect(ctx, url))(t)
	defer conn.Close(ctx)
	column := func(query string) []string {
		return must(pgx.CollectRows(must(conn.Query(ctx, query))(t), pgx.RowTo[string]))(t)
	}
	expect(t, column("SELECT unnest('{B,a}'::text[]) ORDER BY 1"), []string{"a", "B"}) // The locale is in force.

	// Hosts that start together migrate once, and each app has its own data.
	var opening sync.WaitGroup
	for _, app := range []string{"a", "A", "b", "é"} {
		opening.Go(func() {
			db, err := database.OpenPostgres(ctx, url, app)
			if err == nil {
				_, err = records.NewStore(closing(t, db)).Put(ctx, notes, "id", []byte("1"), new(int64), roomy)
			}
			expect(t, err, nil)
		})
	}
	opening.Wait()
	expect(t, column("SELECT version_id::text FROM tierhost_migrations WHERE version_id > 0 ORDER BY 1"), []string{"3", "4", "5", "6", "7", "8", "9"})

	// The two schemas have the same columns, and a copy leaves out no table.
	var inSQLite []string
	var name string
	check(t, SQLite(t)().Direct().Each("SELECT m.name || '.' || c.name FROM sqlite_schema AS m, pragma_table_info(m.name) AS c WHERE m.sql LIKE '%app %TEXT%' AND $1 <> '' ORDER BY 1", nil, []any{&name}, func() error {
		inSQLite = append(inSQLite, name)
		return nil
	}))
	const ours = ` COLLATE "C" FROM information_schema.columns WHERE table_name IN (SELECT table_name FROM information_schema.columns WHERE column_name = 'app') ORDER BY 1`
	expect(t, column("SELECT (table_name || '.' || column_name)"+ours), inSQLite)
	expect(t, column("SELECT DISTINCT table_name::text"+ours), slices.Sorted(slices.Values(append([]string{"moving_runs", "hosts"}, database.Tables...))))

	refused := func(url, words string) {
		t.Helper()
		if _, err := database.OpenPostgres(ctx, url, "a"); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v; want %s", err, words)
		}
	}
	refused(strings.Replace(url, Password, "s3cret-wrong", 1), "authentication failed")
	for _, password := range []string{"1/s3cret", "s3cret%zz", "1?s3cret", "1#s3cret"} {
		refused(strings.Replace(url, Password, password, 1), "percent-encoded")
	}
	refused(url+"r", "sslmode is invalid")

	// An import holds up no run.
	db := closing(t, must(database.OpenPostgres(ctx, url, "a"))(t))
	check(t, records.NewStore(db).Import(ctx, func(records.Restore) error { return db.Write(ctx, func(database.Tx) error { return nil }) }))

	must(conn.Exec(ctx, "INSERT INTO tierhost_migrations (version_id, is_applied) VALUES (9999, TRUE)"))(t)
	refused(url, "version 9999")
	server.Stop()
	refused(url, "connection refused")
}

func TestOnlyALostServerIsAnOutage(t *testing.T) {
	server := StartPostgres(t)
	db, health := server.Open(t)(), make(chan error, 10)
	listener := must(db.Listen(t.Context(), func(err error) { health <- err }))(t)
	defer listener.Close()
	query := func(query string, dest any, args ...any) error {
		_, err := db.Direct().Get(query, args, dest)
		return err
	}
	for name, err := range map[string]error{
		"a mistake":             query("SELECT nothing FROM runs WHERE app = $1", new(int)),
		"a wrong type":          query("SELECT $1::text", new(int)),
		"a wrong argument":      query("SELECT $1::text WHERE $2::int = 1", new(string), "one"),
		"a cancelled statement": query("SELECT $1::text || pg_cancel_backend(pg_backend_pid()) || pg_sleep(9)", new(string)),
	} {
		if err == nil || errors.Is(err, database.ErrUnavailable) {
			t.Errorf("%s gave %v", name, err)
		}
	}

	// Every connection of the pool is busy, and the server is still found healthy.
	var readers, reading sync.WaitGroup
	done := make(chan struct{})
	for range 8 {
		reading.Add(1)
		readers.Go(func() {
			expect(t, db.Read(func(database.Tx) error {
				reading.Done()
				<-done
				return nil
			}), nil)
		})
	}
	reading.Wait()
	listener.SetServing(db.App(), true) // This waits for a heartbeat.
	expect(t, []error{db.Outage(), db.Ping(t.Context())}, []error{nil, nil})
	close(done)
	readers.Wait()

	server.Stop()
	for _, err := range []error{query("SELECT $1::text", new(string)), <-health, db.Outage(), db.Ping(t.Context())} {
		if !errors.Is(err, database.ErrUnavailable) {
			t.Errorf("without a server: %v", err)
		}
	}
	server.Start(t)
	expect(t, <-health, nil)
	for db.Outage() != nil {
		runtime.Gosched()
	}
	expect(t, must(db.HasHosts(t.Context()))(t), true)
}

func TestAServerThatRefusesNewConnectionsIsNoOutage(t *testing.T) {
	server, ctx := StartPostgres(t), t.Context()
	db := server.Open(t)()
	listener := must(db.Listen(ctx, func(err error) { t.Errorf("health: %v", err) }))(t)
	defer listener.Close()
	listener.SetServing(db.App(), true)
	var name string
	must(db.Direct().Get("SELECT current_database() WHERE $1 <> ''", nil, &name))(t)

	admin := must(pgx.Connect(ctx, server.NewDatabase(t)))(t)
	defer admin.Close(ctx)
	must(admin.Exec(ctx, "ALTER DATABASE "+name+" ALLOW_CONNECTIONS false"))(t)
	const endListener = "SELECT pg_terminate_backend(pid, 9000) FROM pg_locks WHERE locktype = 'advisory' GROUP BY pid"
	expect(t, must(admin.Exec(ctx, endListener))(t).RowsAffected(), 1)
	for range 3 {
		listener.SetServing(db.App(), true) // This waits for a heartbeat.
	}
	expect(t, []error{db.Outage(), db.Ping(ctx), db.Write(ctx, func(database.Tx) error { return nil })}, []error{nil, nil, nil})
}

// The model of package records is checked against its containment. This checks that against the original.
func TestFiltersAgreeWithPostgresOwnContainment(t *testing.T) {
	server := StartPostgres(t)
	store, conn := records.NewStore(server.Open(t)()), must(pgx.Connect(t.Context(), server.NewDatabase(t)))(t)
	defer conn.Close(t.Context())
	random := rand.New(rand.NewPCG(5, 6))
	scalars := []string{"null", "true", "1", "1.0", "10e-1", "-0", "0", "9007199254740993", "9007199254740992", `"1"`, `"a"`, `"A"`, `"é"`}
	var value func(depth, shape int) string
	value = func(depth, shape int) string {
		var parts []string
		for _, key := range []string{`"a":`, `"b":`, `"é":`} {
			if depth > 0 && shape < 2 && random.IntN(2) == 0 {
				parts = append(parts, []string{key, ""}[shape]+value(depth-1, random.IntN(4)))
			}
		}
		return []string{"{" + strings.Join(parts, ",") + "}", "[" + strings.Join(parts, ",") + "]", scalars[random.IntN(len(scalars))]}[min(shape, 2)]
	}
	var documents []string
	for i := range 100 {
		documents = append(documents, value(4, 0))
		must(store.Put(t.Context(), notes, fmt.Sprintf("%03d", i+1), []byte(documents[i]), nil, roomy))(t)
	}
	matches := 0
	for i := range 500 {
		where, got := value(1+i%3, 0), []string{}
		if i < len(documents) {
			where = documents[i]
		}
		for _, record := range must(store.Query(t.Context(), notes, records.Query{Where: []byte(where), Limit: 100}))(t).Records {
			got = append(got, record.ID)
		}
		rows := must(conn.Query(t.Context(), "SELECT to_char(n, 'FM000') FROM unnest($1::text[]) WITH ORDINALITY AS d(data, n) WHERE data::jsonb @> $2::text::jsonb ORDER BY n", documents, where))(t)
		if want := must(pgx.CollectRows(rows, pgx.RowTo[string]))(t); !slices.Equal(got, want) {
			t.Fatalf("%s matches %v; want %v", where, got, want)
		}
		matches += min(len(got), 1)
	}
	if matches < 200 {
		t.Errorf("only %d filters matched anything", matches)
	}
}
