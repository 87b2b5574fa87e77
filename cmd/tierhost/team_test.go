package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tierhost/tierhost/internal/gittest"
	"github.com/tierhost/tierhost/plugin/tiertest"
	"github.com/tierhost/tierhost/records/backendtest"
)

func startRepo(t *testing.T) *gittest.Repo {
	if _, err := exec.LookPath("npm"); err != nil {
		tiertest.Missing(t, "npm")
	}
	return gittest.Start(t, tiertest.Missing)
}

// newLaptop is another machine: it has no database, no data directory in common with a host, and a home of its own.
func newLaptop(t *testing.T) *site {
	s := newSite(t, t.TempDir())
	s.env = append(s.env, "XDG_CONFIG_HOME="+t.TempDir())
	return s
}

func (s *site) withInput(input string, code int, args ...string) string {
	s.Helper()
	command := s.command(args...)
	command.Stdin = strings.NewReader(input)
	output, _ := command.CombinedOutput()
	if command.ProcessState.ExitCode() != code {
		s.Fatalf("%v exited with %d, not %d:\n%s", args, command.ProcessState.ExitCode(), code, output)
	}
	return string(output)
}

// keepCalling calls an op on each host until stop is called, which returns how many calls were made. Each must succeed.
func keepCalling(t *testing.T, hosts []*site, op string) (stop func() int64) {
	ctx, cancel := context.WithCancel(t.Context())
	var load sync.WaitGroup
	var calls atomic.Int64
	for _, host := range hosts {
		load.Go(func() {
			for ; ctx.Err() == nil && !t.Failed(); time.Sleep(20 * time.Millisecond) {
				host.expect(host.call(op, "null"), "200 ")
				calls.Add(1)
			}
		})
	}
	stop = func() int64 {
		cancel()
		load.Wait()
		return calls.Load()
	}
	t.Cleanup(func() { stop() })
	return stop
}

func TestAPushReachesTwoHostsAndIsRolledBackFromElsewhere(t *testing.T) {
	t.Parallel()
	repo, database := startRepo(t), backendtest.StartPostgres(t).NewDatabase(t)
	author := newSite(t, repo.Dir)
	push := func(edition int, color string) string {
		project, lockfile := repo.PublishNode("ink", fmt.Sprint(edition, ".0.0"), fmt.Sprintf("module.exports = %q", color), "")
		author.edition(edition)
		author.write("package.json", project)
		author.write("package-lock.json", lockfile)
		return repo.Push()
	}
	var hosts []*site
	for range 2 {
		host := newSite(t, t.TempDir()).on(database)
		host.env = append(host.env, "npm_config_registry="+repo.PackagesURL(), "npm_config_cache="+t.TempDir())
		host.write("plugin.toml", `host.git_poll_interval = "1d"`)
		host.serves = "paper"
		hosts = append(hosts, host.start("--await-release"))
	}
	expectAll := func(want string) {
		for _, host := range hosts {
			host.expect(host.call("read", "null"), `200 {"result":`+want+`}`)
		}
	}
	awaitAll := func(commit string) {
		for _, host := range hosts {
			host.await("the commit", func() bool { return strings.Contains(host.admin("GET", "/api/app"), commit) })
		}
	}

	laptop := newLaptop(t)
	laptop.withInput(hosts[1].Token+"\r\n", 0, "login", "--url", hosts[1].consoleURL(), "--profile", "staging")
	laptop.withInput(gittest.Token, 0, "secrets", "set", "GIT_TOKEN", "--profile", "staging")
	first := push(1, "black")
	var link struct {
		Webhook string `json:"webhook_url"`
	}
	check(t, json.Unmarshal([]byte(laptop.exits(0, "link", "--profile", "staging", "--repo", repo.URL)), &link))
	awaitAll(first)
	expectAll(`[1,"black"]`)

	stopCalling := keepCalling(t, hosts, "read")
	second := push(2, "blue")
	laptop.expect(request("POST", link.Webhook, "{}"), "202 ")
	awaitAll(second)
	expectAll(`[2,"blue"]`)
	laptop.expectWords(laptop.exits(0, "releases", "--profile", "staging"), `{"releases":[{"number":2,`, second, first)

	stranger := newScripted(t, "node", "")
	stranger.env = laptop.env
	stranger.expectWords(stranger.exits(6, "rollback", "--profile", "staging"), `serves "paper", and not "scripted"`)
	laptop.expectWords(laptop.withInput("a token", 2, "login", "--url", hosts[0].URL), "not a host's admin address")
	laptop.exits(0, "rollback", "--profile", "staging")
	expectAll(`[1,"black"]`)
	author.write("server/edition.ts", "(")
	third := repo.Push()
	request("POST", link.Webhook, "{}")
	laptop.await("the reason", func() bool { return strings.Contains(laptop.exits(0, "status", "--profile", "staging"), third[:12]) })
	status := laptop.exits(0, "status", "--profile", "staging", "--json=false")
	laptop.expectWords(status, "release  1, of commit "+first[:12], "commit "+third[:12]+": server/edition.ts:1")
	laptop.expectWords(laptop.exits(8, "deploy", "--profile", "staging", "--ref", "main"), "server/edition.ts")
	expectAll(`[1,"black"]`)
	laptop.exits(0, "deploy", "--profile", "staging", "--ref", second)
	expectAll(`[2,"blue"]`)
	if calls := stopCalling(); calls < 10 || strings.Contains(status, hosts[1].Token) || strings.Contains(status, gittest.Token) {
		t.Errorf("%d calls were made, and the status is:\n%s", calls, status)
	}
	laptop.exits(0, "unlink", "--profile", "staging")
	laptop.expect(request("POST", link.Webhook, "{}"), "404 ")
}

func TestCommandsReachAHostByItsURL(t *testing.T) {
	t.Parallel()
	host := newSite(t, t.TempDir())
	host.serves = "--all"
	host.start("--env", "staging")
	laptop, url := newLaptop(t), []string{"--url", host.AdminURL}
	run := func(code int, args ...string) string {
		t.Helper()
		return laptop.exits(code, slices.Concat(args, url)...)
	}
	laptop.expectWords(run(5, "apps"), "there is no token")
	laptop.expectWords(laptop.withInput("wrong", 5, slices.Concat([]string{"login"}, url)...), "refused the token")
	laptop.withInput("\ufeff"+host.Token+"\n", 0, slices.Concat([]string{"login"}, url)...)
	logins := filepath.Join(strings.TrimPrefix(laptop.env[len(laptop.env)-1], "XDG_CONFIG_HOME="), "tierhost", "logins.toml")
	if info, err := os.Stat(logins); runtime.GOOS == "linux" && (err != nil || info.Mode().Perm() != 0o600) {
		t.Errorf("the logins are %v, %v", info, err)
	}

	laptop.edition(1)
	laptop.install("1.0.0")
	run(6, "releases")
	laptop.expectWords(run(2, "deploy", "--env", "production"), "does not serve the environment")
	laptop.expectWords(run(0, "deploy", "--env", "staging"), `"release":1,"hosts":[{`)
	laptop.expectWords(run(0, "call", "read"), `[1,"black"]`)
	laptop.expectWords(run(0, "runs", "list", "--app", "paper"), `"op":"read"`)
	run(6, "runs", "list", "--app", "nope")
	host.expectWords(host.exits(0, "releases", "paper", "--env", "staging"), `"number":1`)
	host.exits(5, "status")
	laptop.write("terminus.json", `{"name": "paper", "capabilities": {"server": {"entrypoint": "server/main.ts", "ops": {"read": {"triggers": [{"webhook": {"scheme": "github", "secret": "HOOK"}}]}}}}}`)
	run(4, "deploy")
	laptop.expectWords(run(2, "test"), "takes no --url")
	laptop.exits(2, "deploy", "--url", "")

	// The variable wins over the kept token.
	plain := laptop.env
	laptop.env = append(slices.Clip(plain), "TIERHOST_TOKEN=wrong", "TIERHOST_URL="+host.AdminURL+"/apps/paper/")
	laptop.exits(5, "releases")
	laptop.env = append(slices.Clip(plain), "TIERHOST_URL="+host.AdminURL+"/apps/paper/")
	laptop.exits(0, "releases")

	// This address reaches the host, and is not known to be loopback.
	_, port, _ := net.SplitHostPort(strings.TrimPrefix(host.AdminURL, "http://"))
	laptop.env = append(slices.Clip(plain), "TIERHOST_TOKEN="+host.Token)
	laptop.expectWords(laptop.exits(2, "apps", "--url", "http://0.0.0.0:"+port), "--allow-http")
	laptop.exits(0, "apps", "--url", "http://0.0.0.0:"+port, "--allow-http")
	laptop.env = plain
	run(0, "logout")
	run(5, "apps")
}

func TestEnvironmentsAreApart(t *testing.T) {
	for _, backend := range []string{"sqlite", "postgres"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			s := newScripted(t, "python", `def op(input, ctx): return ctx.records.put("global", "notes", "n", 1)["version"]`)
			if backend == "postgres" {
				s.on(backendtest.StartPostgres(t).NewDatabase(t))
			}
			s.start().setSecret("KEY", "the default's")
			s.expect(s.call("op", "null"), `200 {"result":1}`)
			s.expect(s.exits(0, "call", "op", "--env", "staging"), `{"result":1}`)
			s.expect(s.exits(0, "call", "op"), `{"result":2}`)
			s.expect(s.exits(0, "secrets", "list", "--env", "staging"), `{"secrets":[]`)
			s.exits(0, "deploy", "--env", "staging")
			s.expect(s.exits(0, "releases"), `{"releases":[]`)
			s.exits(2, "releases", "--env", "../up")

			copied := newSite(t, s.app)
			s.exits(0, "data", "copy", "--env", "staging", "--to", "sqlite:"+copied.data)
			copied.serves = "scripted"
			copied.expect(copied.start("--env", "staging").call("op", "null"), `200 {"result":2}`)
		})
	}
}

func TestAJSONLogHasOnlyJSONLines(t *testing.T) {
	t.Parallel()
	s := newScripted(t, "python", "def op(input, ctx):\n    print('one\\n\\x1b[2Jtwo\\u202e')\n    raise ValueError('no')")
	s.write("plugin.toml", "tiers.python.env = {A = 'b'}")
	s.start("--log-format", "json").call("op", "null")
	taken := s.exits(7, "dev", "--log-format", "json")
	stop(s.dev)
	var messages []string
	for line := range strings.Lines(fmt.Sprint(s.dev.Stderr) + taken) {
		var entry map[string]any
		check(t, json.Unmarshal([]byte(line), &entry))
		_, err := time.Parse(time.RFC3339, fmt.Sprint(entry["@timestamp"]))
		check(t, err)
		messages = append(messages, fmt.Sprintln(entry["@level"], entry["@message"], entry["op"], entry["code"], entry["logs"]))
	}
	s.expectWords(strings.Join(messages, ""), "info tier ready", "warn ", "info run op upstream_failed one\n\x1b[2Jtwo\u202e", "error another host")
	s.expectWords(s.exits(2, "dev", "--log-format", "xml"), "text or json")
}
