package main

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"

	"github.com/tierhost/tierhost/plugin/tiertest"
)

// No test can cut the power, so this one watches the host's system calls.
func TestAWriteIsOnDiskBeforeItsRequestLeaves(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("strace"); err != nil {
		tiertest.Missing(t, "strace")
	}
	service := httptest.NewServer(http.NotFoundHandler())
	defer service.Close()
	s := newSite(t, t.TempDir())
	s.write("plugin.toml", fmt.Sprintf("fetch.allow = [%q]", service.Listener.Addr()))
	s.write("server/main.py", "def op(input, ctx): return ctx.egress.invoke('pay', {})['status']")
	s.write("terminus.json", `{"capabilities": {"server": {"language": "python", "entrypoint": "server/main.py", "ops": {"op": {}}},
		"egress": {"templates": [{"name": "pay", "method": "POST", "url": "`+service.URL+`"}]}}}`)
	s.start()

	log := t.TempDir() + "/calls"
	strace := exec.Command("strace", "-f", "-y", "-o", log, "-e", "trace=fsync,fdatasync,connect", "-p", strconv.Itoa(s.dev.Process.Pid))
	said, err := strace.StderrPipe()
	check(t, err)
	check(t, strace.Start())
	if line, _ := bufio.NewReader(said).ReadString('\n'); !regexp.MustCompile(`Process \d+ attached`).MatchString(line) {
		stop(strace)
		tiertest.Missing(t, "the right to trace a process: "+line)
	}
	s.expect(s.call("op", "{}"), `200 {"result":404`)
	stop(strace)

	calls, err := os.ReadFile(log)
	check(t, err)
	if !regexp.MustCompile(`(?s)sync\(\d+<[^>]*tierhost.db-wal>.*connect\([^\n]*AF_INET`).Match(calls) {
		t.Errorf("the log was not synced before the connection:\n%s", calls)
	}
}
