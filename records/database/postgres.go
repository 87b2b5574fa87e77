package database

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
)

const (
	// maxConnections is for statements. One more listens for jobs.
	maxConnections   = 8
	connectTimeout   = 5 * time.Second
	statementTimeout = 15 * time.Second
	// idleTransactionTimeout is how long a host that has been paused can keep the others from writing.
	idleTransactionTimeout = 5 * time.Second

	clockQuery = "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint"
)

type postgres struct {
	pool     *sql.DB
	listener *pgxpool.Pool
	app      string
	cut      context.CancelFunc
	clock    atomic.Pointer[reading]
	down     atomic.Pointer[error] // What the last ping failed with.
}

// A reading is the server's time, and ours when it came.
type reading struct{ server, local time.Time }

// OpenPostgres opens an app's part of a database, creating or migrating the schema as needed. One that serves shows in [DB.HasHosts].
func OpenPostgres(ctx context.Context, address, app string, serves bool) (*DB, error) {
	config, name, err := parseURL(address)
	if err != nil {
		return nil, err
	}
	p, c := &postgres{app: app}, config.ConnConfig
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, connectTimeout)
	c.RuntimeParams["idle_in_transaction_session_timeout"] = strconv.FormatInt(idleTransactionTimeout.Milliseconds(), 10)
	if c.RuntimeParams["application_name"] = "tierhost"; serves {
		c.RuntimeParams["application_name"] = p.hostName()
	}
	severed, sever := context.WithCancel(context.Background())
	dial := c.DialFunc
	p.cut, config.MaxConns = sever, 1
	c.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return severable{conn, context.AfterFunc(severed, func() { _ = conn.Close() })}, nil
	}
	if p.listener, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return nil, err
	}
	p.pool = stdlib.OpenDB(*c)
	p.pool.SetMaxOpenConns(maxConnections)
	p.pool.SetMaxIdleConns(maxConnections)
	if err := p.migrate(ctx, c); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open %s: %s", name, oneLine(err)), p.close())
	}
	return newDB(p, app, name, statementTimeout), nil
}

// A severable connection is closed when its database is severed.
type severable struct {
	net.Conn
	forget func() bool
}

func (c severable) Close() error {
	if !c.forget() {
		return nil // It has been severed, or closed before.
	}
	return c.Conn.Close()
}

func (p *postgres) sever() { p.cut() }

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }

func (p *postgres) migrate(ctx context.Context, config *pgx.ConnConfig) error {
	ctx, cancel := context.WithTimeout(ctx, migrateTimeout)
	defer cancel()
	holder, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer holder.Close(ctx) // That gives up the lock.
	if encoding := holder.PgConn().ParameterStatus("server_encoding"); encoding != "UTF8" {
		return fmt.Errorf("its encoding is %s; create it with ENCODING 'UTF8'", encoding)
	}
	// A process that is paused here must not keep all others from starting.
	if _, err := holder.Exec(ctx, "SELECT set_config('idle_session_timeout', '1min', false), pg_advisory_lock($1)", lockKey("migrations")); err != nil {
		return fmt.Errorf("waiting for another host to migrate it: %w", err)
	}
	if err := migrate(ctx, p.pool, goose.DialectPostgres, "postgres", riverdatabasesql.New(p.pool)); err != nil {
		return err
	}
	return p.ping(ctx)
}

func lockKey(parts ...any) int64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "tierhost %q", parts))
	return int64(binary.BigEndian.Uint64(sum[:]))
}

func (p *postgres) hostName() string { return fmt.Sprintf("tierhost host %x", uint64(lockKey(p.app))) }

// HasHosts reports whether any host serves the app from a shared database.
func (db *DB) HasHosts(ctx context.Context) (serving bool, err error) {
	if p, shared := db.backend.(*postgres); shared {
		err = p.pool.QueryRowContext(ctx, "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = $1)", p.hostName()).Scan(&serving)
	}
	return serving, db.explain(err)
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
	return s.on.ExecContext(ctx, s.query, asText(args)...)
}

func (s unprepared) QueryContext(ctx context.Context, args ...any) (*sql.Rows, error) {
	return s.on.QueryContext(ctx, s.query, asText(args)...)
}

// asText lets a lookup by a name that no text column can hold find nothing, where PostgreSQL would fail it.
func asText(args []any) []any {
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
	return unprepared{p.pool, query}, p.known()
}

// known gives the last ping's failure, if it had one.
func (p *postgres) known() error {
	if err := p.down.Load(); err != nil {
		return *err
	}
	return nil
}

func (p *postgres) begin(area *Area) (*transaction, error) {
	if err := p.known(); err != nil {
		return nil, err
	}
	// The context is the transaction's for good, so it is cut only while it begins or ends.
	ctx, cancel := context.WithCancel(context.Background())
	watchdog := time.AfterFunc(statementTimeout, cancel)
	defer watchdog.Stop()
	options := &sql.TxOptions{Isolation: sql.LevelReadCommitted}
	if area == nil {
		options = &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}
	}
	tx, err := p.pool.BeginTx(ctx, options)
	if err == nil && area != nil {
		err = p.lock(ctx, tx, *area)
	}
	if err != nil {
		cancel() // It rolls back.
		return nil, err
	}
	return &transaction{tx, func() error {
		watchdog.Reset(statementTimeout)
		return tx.Commit()
	}, func() error {
		watchdog.Reset(statementTimeout)
		defer cancel()
		defer watchdog.Stop()
		return tx.Rollback()
	}}, nil
}

func (p *postgres) lock(ctx context.Context, tx *sql.Tx, area Area) error {
	// Locks are taken from the widest down, so none can wait for another in a circle.
	const shared, exclusive = "pg_advisory_xact_lock_shared(%d)::text", "pg_advisory_xact_lock(%d)::text"
	// Whoever takes more than one area works on a file or another database meanwhile, and may leave this one waiting.
	const long = "set_config('idle_in_transaction_session_timeout', '10min', true)"
	locks, keys := []string{shared, shared, exclusive}, []any{lockKey(p.app, Everything), lockKey(p.app, AllPools), lockKey(p.app, area)}
	switch area {
	case Everything:
		locks, keys = []string{exclusive, long}, keys[:1]
	case AllPools:
		locks, keys = []string{shared, exclusive, long}, keys[:2]
	case general:
		locks, keys = []string{shared, exclusive}, []any{keys[0], keys[2]}
	}
	query := fmt.Sprintf("SELECT "+strings.ReplaceAll(strings.Join(locks, " || "), "%d", "$%d")+", "+clockQuery, []any{1, 2, 3}[:len(keys)]...)
	var micros int64
	err := tx.QueryRowContext(ctx, query, keys...).Scan(new(string), &micros)
	p.setClock(micros, err)
	return err
}

func (p *postgres) setClock(micros int64, err error) {
	if err == nil {
		p.clock.Store(&reading{time.UnixMicro(micros), time.Now()})
	}
}

func (p *postgres) now() time.Time {
	last := p.clock.Load()
	return last.server.Add(time.Since(last.local))
}

func (p *postgres) lane(area Area, count int) int {
	if area == general {
		return 0
	}
	return 1 + int(crc32.ChecksumIEEE([]byte(area)))%(count-1)
}

func (p *postgres) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	var micros int64
	err := p.pool.QueryRowContext(ctx, "SELECT "+clockQuery).Scan(&micros)
	if p.setClock(micros, err); err == nil {
		p.down.Store(nil)
	} else if !errors.Is(ctx.Err(), context.Canceled) {
		err = unavailable(err)
		p.down.Store(&err)
	}
	return err
}

func unavailable(cause error) error { return fmt.Errorf("%w: %s", ErrUnavailable, oneLine(cause)) }

// outageCodes are the beginnings of the SQLSTATEs of a lost connection, a lack of resources, a shutdown, an idle transaction and a standby.
var outageCodes = []string{"08", "53", "57", "25P03", "25006"}

func (p *postgres) explain(err error) error {
	if err == nil || errors.Is(err, ErrUnavailable) {
		return err
	}
	// Whatever the server has not said itself is a failure to reach it.
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	if said, ok := errors.AsType[*pgconn.PgError](err); ok && !connecting && !slices.ContainsFunc(outageCodes, func(code string) bool { return strings.HasPrefix(said.Code, code) }) {
		return err
	}
	return unavailable(err)
}

func (p *postgres) queue() (riverdriver.Driver[*sql.Tx], string) {
	return riverdatabasesql.NewWithPgxListener(p.pool, p.listener), fmt.Sprintf("app_%x", uint64(lockKey(p.app)))
}

func (p *postgres) close() error {
	p.listener.Close()
	return p.pool.Close()
}
