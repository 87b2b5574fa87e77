package backendtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/tierhost/tierhost/plugin/tiertest"
)

// BehindPgBouncer runs a PgBouncer in session mode, with its other settings at their defaults, until the test
// ends. It returns the URL that reaches a database of the server through it, or skips the test if it is not installed.
func (p *Postgres) BehindPgBouncer(t testing.TB, databaseURL string) string {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer") // Debian keeps it off a user's PATH.
	}
	if err != nil {
		tiertest.Missing(t, "PgBouncer")
	}
	address := freeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	_, serverPort, _ := net.SplitHostPort(p.address)
	settings := fmt.Sprintf(`[databases]
* = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
pool_mode = session
auth_type = scram-sha-256
auth_file = users.txt
`, serverPort, port)
	check(t, os.WriteFile(p.dir+"/pgbouncer.ini", []byte(settings), 0o644))
	check(t, os.WriteFile(p.dir+"/users.txt", fmt.Appendf(nil, "%q %q\n", "tierhost", Password), 0o644))
	pooler := p.command(program, "pgbouncer.ini")
	startAndAwait(t, pooler, "process up")
	t.Cleanup(func() { _, _ = pooler.Process.Kill(), pooler.Wait() })
	return strings.Replace(databaseURL, p.address, address, 1)
}
