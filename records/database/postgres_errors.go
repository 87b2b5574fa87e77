package database

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// outageCodes are the prefixes of the SQLSTATEs with which a server says that it cannot work now.
var outageCodes = []string{
	"08",    // The connection failed.
	"53",    // It has run out of connections, memory or disk.
	"57P",   // It is starting or stopping, or has ended the session.
	"25P03", // It has ended an idle transaction.
	"25006", // It is a standby.
}

// lostConnection lists the errors of a connection that broke, or that was given up after a timeout.
var lostConnection = []error{
	io.EOF, io.ErrUnexpectedEOF, pgconn.ErrConnClosed, driver.ErrBadConn, sql.ErrConnDone, sql.ErrTxDone,
	context.Canceled, context.DeadlineExceeded,
}

func (*postgres) classify(err error) error {
	if err != nil && !errors.Is(err, ErrUnavailable) && isOutage(err) {
		return unavailable(err)
	}
	return err
}

// isOutage tells a failure to reach the server from a failure of one statement, which a retry would not fix.
func isOutage(err error) bool {
	if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return true
	}
	if reply, ok := errors.AsType[*pgconn.PgError](err); ok {
		return slices.ContainsFunc(outageCodes, func(code string) bool { return strings.HasPrefix(reply.Code, code) })
	}
	if _, ok := errors.AsType[net.Error](err); ok {
		return true
	}
	return slices.ContainsFunc(lostConnection, func(lost error) bool { return errors.Is(err, lost) })
}

// isRefusal reports whether a server has turned a new connection down, as it does when it is full.
func isRefusal(err error) bool {
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, replied := errors.AsType[*pgconn.PgError](err)
	return connecting && replied
}

func unavailable(cause error) error { return fmt.Errorf("%w: %s", ErrUnavailable, oneLine(cause)) }

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }
