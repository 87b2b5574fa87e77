package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

// Its tokens last 2 seconds, and it takes each refresh token once.
const giteaSettings = `
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $PORT
ROOT_URL = http://127.0.0.1:$PORT/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
[oauth2]
JWT_SIGNING_ALGORITHM = HS256
ACCESS_TOKEN_EXPIRATION_TIME = 2
INVALIDATE_REFRESH_TOKENS = true
[log]
logger.router.MODE =
`

type gitea struct {
	*testing.T
	address string
}

func startGitea(t *testing.T) gitea {
	program, dir := peers(t, "env/bin/gitea"), t.TempDir()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	g := gitea{t, free.Addr().String()}
	check(t, os.WriteFile(dir+"/app.ini", []byte(strings.ReplaceAll(giteaSettings, "$PORT", fmt.Sprint(free.Addr().(*net.TCPAddr).Port))), 0o600))
	command := func(args string) *exec.Cmd {
		cmd := exec.Command(program, append([]string{"--work-path", dir, "--config", dir + "/app.ini"}, strings.Fields(args)...)...)
		cmd.Env = append(os.Environ(), "HOME="+dir, "PATH="+peers(t, "env/bin")+":"+os.Getenv("PATH"))
		return cmd
	}
	for _, args := range []string{"migrate", "admin user create --username ada --password a-password --email ada@example.com --must-change-password=false"} {
		if output, err := command(args).CombinedOutput(); err != nil {
			t.Fatalf("gitea %s: %v\n%s", args, err, output)
		}
	}
	check(t, free.Close())
	startUntil(t, command("web"), "Starting new Web server")
	if !eventually(func() bool {
		return strings.HasPrefix(request("GET", "http://"+g.address+"/api/v1/version", ""), "200")
	}) {
		t.Fatal("Gitea did not start")
	}
	return g
}

// api makes a request as ada, and returns the answer's body.
func (g gitea) api(method, path, body string) string {
	g.Helper()
	got := request(method, "http://"+g.address+"/api/v1"+path, body, "Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("ada:a-password")))
	if got[0] != '2' {
		g.Fatalf("%s %s: %s", method, path, got)
	}
	return got[len("200 "):]
}

func field(t *testing.T, object, name string) string {
	var members map[string]any
	check(t, json.NewDecoder(strings.NewReader(object)).Decode(&members))
	return fmt.Sprint(members[name])
}

func TestPeersGitea(t *testing.T) {
	t.Parallel()
	g := startGitea(t)
	g.api("POST", "/user/repos", `{"name": "tea"}`)
	t.Run("webhook", g.testLabeler)
	t.Run("OAuth", g.testOAuth)
	t.Run("git sync", g.testGitSync)
}

func (g gitea) testGitSync(t *testing.T) {
	g.api("POST", "/user/repos", `{"name": "private", "private": true, "auto_init": true, "default_branch": "main"}`)
	commit := func(path, text string) {
		g.api("POST", "/repos/ada/private/contents/"+path, fmt.Sprintf(`{"content": %q}`, base64.StdEncoding.EncodeToString([]byte(text))))
	}
	commit("terminus.json", `{"name": "tea", "capabilities": {"server": {"entrypoint": "server/main.js", "ops": {"op": {}}}}}`)
	s := newSite(t, t.TempDir())
	s.write("plugin.toml", `host.git_poll_interval = "1d"`)
	s.serves = "tea"
	s.start("--await-release")
	repo := "http://" + g.address + "/ada/private.git"
	s.expectWords(s.exits(0, "link", "--repo", repo), "needs credentials")
	s.setSecret("GIT_TOKEN", field(t, g.api("POST", "/users/ada/tokens", `{"name": "sync", "scopes": ["read:repository"]}`), "sha1"))
	hook := field(t, s.exits(0, "link", "--repo", repo), "webhook_url")
	g.api("POST", "/repos/ada/private/hooks", `{"type": "gitea", "active": true, "events": ["push"], "config": {"url": "`+hook+`", "content_type": "json"}}`)
	s.await("the refusal", func() bool { return strings.Contains(s.admin("GET", "/api/link"), "server: cannot read it") })
	commit("server/main.js", `exports.op = () => "brewed"`)
	s.await("the release", func() bool { return s.call("op", "null") == `200 {"result":"brewed"}` })
}

func (g gitea) testLabeler(t *testing.T) {
	s := newSite(t, t.TempDir())
	for _, name := range []string{"terminus.json", "plugin.toml", "server/main.js"} {
		s.write(name, strings.ReplaceAll(readDoc(t, "examples/labeler/"+name), "127.0.0.1:3000", g.address))
	}
	s.start().setSecret("HOOK_SECRET", "a hook secret")
	s.setSecret("GITEA_TOKEN", field(t, g.api("POST", "/users/ada/tokens", `{"name": "labeler", "scopes": ["write:issue"]}`), "sha1"))
	g.api("POST", "/repos/ada/tea/labels", `{"name": "bug", "color": "#ff0000"}`)
	g.api("POST", "/repos/ada/tea/hooks", `{"type": "gitea", "active": true, "events": ["issues"],
		"config": {"url": "`+s.URL+`/hooks/label", "content_type": "json", "secret": "a hook secret"}}`)
	g.api("POST", "/repos/ada/tea/issues", `{"title": "It crashes"}`)
	s.await("the label", func() bool {
		return strings.Contains(g.api("GET", "/repos/ada/tea/issues/1/labels", ""), `"name":"bug"`)
	})
}

func (g gitea) testOAuth(t *testing.T) {
	s := newScripted(t, "python", `
import json, urllib.request
def op(input, ctx): return json.load(urllib.request.urlopen("http://`+g.address+`/api/v1/user"))["login"]`).start()
	client := g.api("POST", "/user/applications/oauth2", `{"name": "app", "confidential_client": true, "redirect_uris": ["`+s.URL+`/_tierhost/oauth/callback"]}`)
	s.write("plugin.toml", fmt.Sprintf("fetch.allow = [%q]", g.address))
	s.write("terminus.json", fmt.Sprintf(`{"capabilities": {"server": {"language": "python", "entrypoint": "server/main.py", "ops": {"op": {}}},
		"egress": {"connections": {"gitea": {"url": "http://%[1]s/api/v1", "scope": "member", "auth": {"type": "oauth2", "client_id": %[2]q, "client_secret": "CLIENT_SECRET",
		"authorize_url": "http://%[1]s/login/oauth/authorize", "token_url": "http://%[1]s/login/oauth/access_token"}}}}}}`, g.address, field(t, client, "client_id")))

	do := browser(t)
	do(chromedp.Navigate(field(t, s.exits(4, "connect", "--member", "dev"), "url")),
		fill(`[name="CLIENT_SECRET"]`, field(t, client, "client_secret")), click("button"), says("main", "Saved"), click("a.button"),
		fill("#user_name", "ada"), fill("#password", "a-password"), click("form button.primary"), click(`button[value="false"]`),
		says("main", "was denied"), click("a.button"), click("#authorize-app"), says("main", "Connected to gitea", "Nothing more is needed"))
	since := func() string {
		return regexp.MustCompile(`"updated_at":"[^"]+"`).FindString(s.admin("GET", "/api/connections"))
	}
	for range 2 {
		before := since()
		s.await("a refresh", func() bool {
			s.expect(s.call("op", "null"), `200 {"result":"ada"}`)
			return since() != before || s.Failed()
		})
	}

	do(chromedp.Navigate("http://"+g.address+"/user/settings/applications"), click(`[data-modal-id="revoke-gitea-oauth2-grant"]`),
		click("#revoke-gitea-oauth2-grant .ok"), says("body", "revoked successfully"))
	refused := s.call("op", "null")
	s.expectWords(refused, "not_connected 428")
	do(chromedp.Navigate(regexp.MustCompile(`http://\S+/_tierhost/connect/[\w-]+`).FindString(refused)), click("a.button"), click("#authorize-app"), says("main", "Connected"))
	s.expect(s.call("op", "null"), `200 {"result":"ada"}`)
}
