package database

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
)

const (
	// maxConnections is for statements. A host has one more, to listen for changes.
	maxConnections   = 8
	connectTimeout   = 5 * time.Second
	statementTimeout = 15 * time.Second
	// idleTransactionTimeout is how long a host that has been paused can hold its locks.
	idleTransactionTimeout = 5 * time.Second

	clockQuery = "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint"
)

type postgres struct {
	config *pgx.ConnConfig
	pool   *sql.DB
	// sender tells this process's notifications from others'.
	sender string
	// disconnectAll closes every socket.
	disconnectAll context.CancelFunc
	clock         atomic.Pointer[clockReading]
	outage        atomic.Pointer[error] // Set while the listener cannot reach the server.
}

// A clockReading is the server's time, and the local time at which it arrived.
type clockReading struct{ server, local time.Time }

// OpenPostgres opens an app's view of a database, and creates or migrates the schema as needed.
func OpenPostgres(ctx context.Context, address, app string) (*DB, error) {
	config, name, err := parseURL(address)
	if err != nil {
		return nil, err
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["application_name"] = "tierhost"

	disconnected, disconnectAll := context.WithCancel(context.Background())
	dial := config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return trackedConn{conn, context.AfterFunc(disconnected, func() { _ = conn.Close() })}, nil
	}

	pool := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(configureSession))
	p := &postgres{config: config, pool: pool, sender: rand.Text(), disconnectAll: disconnectAll}
	p.pool.SetMaxOpenConns(maxConnections)
	p.pool.SetMaxIdleConns(maxConnections)
	if err := p.migrate(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open %s: %s", name, oneLine(err)), p.close())
	}
	c := &connection{backend: p, name: name, shared: true, statementTimeout: statementTimeout}
	return c.forApp(app), nil
}

// configureSession makes its settings after connecting, because PgBouncer refuses them as startup parameters.
func configureSession(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	// Every statement has an index. A plan that ignores it, made while a table was small, would be kept as it grows.
	_, err := conn.Exec(ctx, fmt.Sprintf("SET idle_in_transaction_session_timeout = %d; "+
		"SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off", idleTransactionTimeout.Milliseconds()))
	return err
}

// A trackedConn is closed by [DB.Disconnect].
type trackedConn struct {
	net.Conn
	untrack func() bool
}

func (c trackedConn) Close() error {
	if !c.untrack() {
		return nil // It is closed already.
	}
	return c.Conn.Close()
}

func (p *postgres) disconnect() { p.disconnectAll() }

func (p *postgres) migrate(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, migrateTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, p.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx) // This releases the lock.
	if encoding := conn.PgConn().ParameterStatus("server_encoding"); encoding != "UTF8" {
		return fmt.Errorf("its encoding is %s; create it with ENCODING 'UTF8'", encoding)
	}
	// The timeout keeps a process that is paused here from blocking the start of all others.
	const lock = "SELECT set_config('idle_session_timeout', '1min', false), pg_advisory_lock($1)"
	if _, err := conn.Exec(ctx, lock, lockKey("migrations")); err != nil {
		return fmt.Errorf("waiting for another host to migrate it: %w", err)
	}
	if err := migrate(ctx, p.pool, goose.DialectPostgres, "postgres", riverdatabasesql.New(p.pool)); err != nil {
		return err
	}
	return p.readClock(ctx, conn)
}

// unprepared leaves preparing to pgx, which does it once on each connection.
type unprepared struct {
	on interface {
		ExecContext(context.Context, string, ...any) (sql.Result, error)
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	}
	query string
}

func (s unprepared) ExecContext(ctx context.Context, args ...any) (sql.Result, error) {
	return s.on.ExecContext(ctx, s.query, validText(args)...)
}

func (s unprepared) QueryContext(ctx context.Context, args ...any) (*sql.Rows, error) {
	return s.on.QueryContext(ctx, s.query, validText(args)...)
}

// validText replaces what a text column cannot hold, so that a lookup by such a name finds nothing instead of failing.
func validText(args []any) []any {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
		}
	}
	return args
}

func (p *postgres) statement(tx *sql.Tx, query string) (statement, error) {
	if tx != nil {
		return unprepared{tx, query}, nil
	}
	return unprepared{p.pool, query}, p.knownOutage()
}

func (p *postgres) knownOutage() error {
	if err := p.outage.Load(); err != nil {
		return *err
	}
	return nil
}

func (p *postgres) begin(app string, areas []Area) (*transaction, error) {
	if err := p.knownOutage(); err != nil {
		return nil, err
	}
	// The context lasts as long as the transaction, so the timeout runs only while that begins or ends.
	ctx, cancel := context.WithCancel(context.Background())
	timeout := time.AfterFunc(statementTimeout, cancel)
	defer timeout.Stop()
	options := &sql.TxOptions{Isolation: sql.LevelReadCommitted}
	if areas == nil {
		options = &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}
	}
	tx, err := p.pool.BeginTx(ctx, options)
	if err == nil && areas != nil {
		err = p.lockAreas(ctx, tx, app, areas)
	}
	if err != nil {
		cancel() // This rolls back.
		return nil, err
	}
	commit := func() error {
		timeout.Reset(statementTimeout)
		return tx.Commit()
	}
	release := func() error {
		timeout.Reset(statementTimeout)
		defer cancel()
		defer timeout.Stop()
		return tx.Rollback()
	}
	return &transaction{Tx: tx, commit: commit, release: release}, nil
}

// lockAreas takes the areas' locks from the widest to the narrowest, which rules out deadlocks among them.
// It reads the clock in the same round trip.
func (p *postgres) lockAreas(ctx context.Context, tx *sql.Tx, app string, areas []Area) error {
	var calls []string
	var keys []any
	lock := func(function string, area Area) {
		keys = append(keys, lockKey(app, area))
		calls = append(calls, fmt.Sprintf("%s($%d)::text", function, len(keys)))
	}
	const shared, exclusive = "pg_advisory_xact_lock_shared", "pg_advisory_xact_lock"
	// An import or a copy is idle while it works on a file or on another database.
	const allowIdling = "set_config('idle_in_transaction_session_timeout', '10min', true)"
	switch areas[0] {
	case Everything:
		lock(exclusive, Everything)
		calls = append(calls, allowIdling)
	case AllPools:
		lock(shared, Everything)
		lock(exclusive, AllPools)
		calls = append(calls, allowIdling)
	case general:
		lock(shared, Everything)
		// Hosts of the first release take this lock exclusively, and no narrower ones.
		// Sharing it lets them run beside this host during an upgrade.
		lock(shared, general)
	default:
		lock(shared, Everything)
		lock(shared, AllPools)
		for _, area := range areas {
			lock(exclusive, area)
		}
	}
	var micros int64
	query := "SELECT " + strings.Join(calls, " || ") + ", " + clockQuery
	if err := tx.QueryRowContext(ctx, query, keys...).Scan(new(string), &micros); err != nil {
		return err
	}
	p.setClock(micros)
	return nil
}

// syncBeforeCommit overrides a server that is set not to wait for its disk. Every other setting does wait.
func (*postgres) syncBeforeCommit(tx Tx) error {
	return tx.Exec("SELECT $1::text, set_config('synchronous_commit', 'local', true) " +
		"WHERE current_setting('synchronous_commit') = 'off'")
}

func (*postgres) syncAfterCommit() error       { return nil }
func (*postgres) verify(context.Context) error { return nil }

func (p *postgres) readClock(ctx context.Context, conn *pgx.Conn) error {
	var micros int64
	if err := conn.QueryRow(ctx, "SELECT "+clockQuery).Scan(&micros); err != nil {
		return err
	}
	p.setClock(micros)
	return nil
}

func (p *postgres) setClock(micros int64) {
	p.clock.Store(&clockReading{server: time.UnixMicro(micros), local: time.Now()})
}

func (p *postgres) now() time.Time {
	last := p.clock.Load()
	return last.server.Add(time.Since(last.local))
}

func (p *postgres) ping(ctx context.Context) error {
	conn, err := pgx.ConnectConfig(ctx, p.config)
	switch {
	case isRefusal(err):
		return nil // That is an answer too, and the connections that are open may well work.
	case err != nil:
		return unavailable(err)
	}
	return conn.Close(ctx)
}

func (p *postgres) queue(app string) (riverdriver.Driver[*sql.Tx], string) {
	return riverdatabasesql.New(p.pool), fmt.Sprintf("app_%x", uint64(lockKey(app)))
}

func (p *postgres) close() error { return p.pool.Close() }
