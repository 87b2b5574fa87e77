package database

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// IsPostgres reports whether address has the scheme of a PostgreSQL URL.
func IsPostgres(address string) bool {
	return strings.HasPrefix(address, "postgres://") || strings.HasPrefix(address, "postgresql://")
}

// parseURL returns the connection settings and the database's name. Its errors never include the URL, which may
// contain a password.
func parseURL(address string) (config *pgx.ConnConfig, name string, err error) {
	// An @ after the host means that a part of the password was mistaken for the host.
	parsed, err := url.Parse(address)
	if err == nil && IsPostgres(address) && !strings.Contains(parsed.Path+parsed.RawQuery+parsed.Fragment, "@") {
		// The pool's parser also accepts, and removes, parameters such as pool_max_conns.
		pooled, err := pgxpool.ParseConfig(address)
		if err == nil {
			c := pooled.ConnConfig
			server := net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port)))
			return c, fmt.Sprintf("postgres://%s/%s", server, cmp.Or(c.Database, c.User)), nil
		}
		if _, cause, found := strings.Cut(err.Error(), "`: "); found {
			return nil, "", errors.New(cause)
		}
	}
	return nil, "", errors.New("it is not a URL such as postgres://user:password@host:5432/name?sslmode=require, " +
		"with any of /?#@% in the password percent-encoded")
}

// NameOf validates a PostgreSQL URL, and returns the name of its database as [DB.String] would.
func NameOf(address string) (string, error) {
	_, name, err := parseURL(address)
	return name, err
}
