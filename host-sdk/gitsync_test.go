package hostsdk_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/client"
	"github.com/tierhost/tierhost/internal/gittest"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/plugin/tiertest"
)

// A linked is a host, and the repository that it can follow. It looks only when its webhook is called.
type linked struct {
	*fixture
	repo  *gittest.Repo
	tree  *fixture
	admin *client.Client
}

func newRepo(t *testing.T, content files) (*gittest.Repo, *fixture) {
	repo := gittest.Start(t, tiertest.Missing)
	tree := &fixture{T: t, dir: repo.Dir}
	tree.write(content)
	return repo, tree
}

func newLinked(t *testing.T, content files) *linked {
	l := &linked{}
	l.repo, l.tree = newRepo(t, content)
	l.fixture = newReleaseHost(t, files{"plugin.toml": `host.git_poll_interval = "1d"`})
	l.admin = l.host.Client()
	l.check(l.admin.SetSecret(t.Context(), "GIT_TOKEN", api.SetSecretRequest{Value: gittest.Token}))
	return l
}

func (l *linked) link(request api.LinkRequest) api.Link {
	l.Helper()
	request.Repo = l.repo.URL
	link, err := l.admin.SetGitLink(l.Context(), request)
	l.check(err)
	return link
}

func (l *linked) callWebhook() {
	link, err := l.admin.GitLink(l.Context())
	l.check(err)
	address, _ := url.Parse(link.WebhookURL)
	for path, want := range map[string]int{address.Path + "x": http.StatusNotFound, address.Path: http.StatusAccepted} {
		answer := httptest.NewRecorder()
		l.host.Door(hostsdk.DoorOptions{Token: "unknown"}).ServeHTTP(answer, httptest.NewRequest("POST", "http://tunnel.example"+path, nil))
		if answer.Code != want {
			l.Fatalf("%s answered %d %s", path, answer.Code, answer.Body)
		}
	}
}

func (l *linked) push(change files, flags ...string) (commit string) {
	l.tree.write(change)
	defer l.callWebhook()
	return l.repo.Push(flags...)
}

func (l *linked) awaitProblem(words string) {
	l.Helper()
	var link api.Link
	defer func() {
		if l.Failed() {
			l.Logf("the link is %+v", link)
		}
	}()
	l.await("the problem "+words, func() bool {
		link, _ = l.admin.GitLink(l.Context())
		return strings.Contains(link.Problem, words) && (words != "" || link.Problem == "") && !link.IsBusy
	})
}

func (l *linked) awaitCommit(commit string) {
	l.Helper()
	l.await("the commit", func() bool {
		if link, _ := l.admin.GitLink(l.Context()); strings.Contains(link.Problem, commit[:12]) {
			l.Fatal(link.Problem)
		}
		app, _ := l.admin.App(l.Context())
		return app.Commit == commit
	})
}

func (l *linked) build(ref string) string {
	d, err := l.admin.BuildRelease(l.Context(), api.BuildRequest{Ref: ref})
	if d.Release > 0 {
		l.awaitCommit(d.Commit)
	}
	text, _ := json.Marshal([]any{d, plugin.AsError(err)})
	return string(text)
}

func answers(value int) files {
	return files{"app/server/main.js": fmt.Sprintf("exports.op = () => %d", value)}
}

func TestAHostFollowsABranchThroughItsFaults(t *testing.T) {
	t.Parallel()
	l := newLinked(t, merged(answers(1), files{"app/terminus.json": manifest("node", "main.js", `"op": {}`), "app/public/index.html": "one"}))
	l.expectWords(l.build("main"), "not_found", "tierhost link")
	l.expectWords(l.link(api.LinkRequest{Dir: "app"}).Problem, `has no branch "main"`)
	first := l.push(nil)
	l.awaitCommit(first)
	l.awaitProblem("")
	l.expect("op", "null", "1")

	// A commit that fails is reported, and may be amended.
	broken := l.push(merged(answers(2), files{"app/tests/op.json": `{"calls": [{"op": "op", "result": 3}]}`, ".gitattributes": "app/tests export-ignore"}))
	l.awaitProblem("commit " + broken[:12] + ": tests/op.json fails")
	l.expect("op", "null", "1")
	l.awaitCommit(l.push(answers(3), "--amend"))
	l.expect("op", "null", "3")

	// A rollback holds until the next commit.
	_, err := l.admin.Rollback(t.Context(), api.RollbackRequest{})
	l.check(err)
	l.awaitCommit(first)
	l.repo.IsDown.Store(true)
	l.callWebhook()
	l.awaitProblem("cannot reach " + l.repo.URL)
	l.repo.IsDown.Store(false)
	l.callWebhook()
	l.awaitProblem("")
	l.expect("op", "null", "1")

	l.push(files{"README": "rewritten"}, "--amend")
	l.awaitProblem("force-pushed")
	l.expect("op", "null", "1")
	l.expectWords(l.build("main"), `"release":3`)
	l.awaitProblem("")
	l.expect("op", "null", "3")
	l.expectWords(l.build(first[:8]), `"release":4`, first)
	l.expectWords(l.build("nowhere"), "not_found", "no branch, tag or commit")
	l.expectWords(l.build("--upload-pack=touch"), "bad_request")

	l.check(l.admin.SetSecret(t.Context(), "GIT_TOKEN", api.SetSecretRequest{Value: "wrong-" + gittest.Token}))
	l.callWebhook()
	l.awaitProblem("has refused them")
	l.expect("op", "null", "1")
	releases, err := l.admin.Releases(t.Context())
	if l.check(err); len(releases.Releases) != 4 || releases.Releases[0].Commit != first {
		t.Errorf("the releases are %+v", releases)
	}
	settings, err := os.ReadFile(l.path(".tierhost/git/config"))
	l.check(err)
	l.expectWords(l.logged()+string(settings), "force-pushed", "!"+gittest.Token, "!"+base64.StdEncoding.EncodeToString([]byte("x-access-token:"+gittest.Token)))
}

func TestALinkTakesOnlyAPlainWebAddress(t *testing.T) {
	t.Parallel()
	l := newLinked(t, nil)
	for request, want := range map[api.LinkRequest]string{
		{Repo: l.repo.Dir}:                              "local paths",
		{Repo: "file://localhost" + l.repo.Dir}:         "local paths",
		{Repo: "ext::sh -c true"}:                       "local paths",
		{Repo: "git@example.invalid:team/app.git"}:      "SSH",
		{Repo: "https://ada:hunter2@example.invalid/a"}: "leave credentials",
		{Repo: "http://example.invalid/app.git"}:        "not sent over plain http",
		{Repo: l.repo.URL, Branch: "-x"}:                "not the name of a branch",
		{Repo: l.repo.URL, Dir: "../other"}:             "not a folder within",
	} {
		_, err := l.admin.SetGitLink(t.Context(), request)
		l.expectWords(fmt.Sprint(err), want, "!hunter2")
	}
	if link, _ := l.admin.GitLink(t.Context()); link.Repo != "" {
		t.Errorf("%+v was stored", link)
	}
	l.expectWords(l.link(api.LinkRequest{Secret: "NOT_SET_YET"}).Problem, "NOT_SET_YET")
}

// Every program in this repository leaves a mark if it runs outside the sandbox.
func TestNothingOfARepositoryRunsOutsideTheSandbox(t *testing.T) {
	if _, err := exec.LookPath("npm"); err != nil || exec.Command("python3", "-m", "pip", "--version").Run() != nil {
		tiertest.Missing(t, "npm and pip")
	}
	marks, private := t.TempDir(), filepath.Join(t.TempDir(), "private.json")
	mark := func(name string) string { return "#!/bin/sh\ntouch " + filepath.Join(marks, name) }
	l := newLinked(t, nil)
	l.check(os.WriteFile(private, []byte(`"private"`), 0o600))
	scripts := fmt.Sprintf(`"scripts": {"preinstall": "touch %s/script", "postinstall": "touch %[1]s/script", "prepare": "touch %[1]s/script"}, `, marks)
	project, lockfile := l.repo.PublishNode("ink", "1.0.0", `module.exports = "black"`, scripts)
	l.repo.PublishWheel("dye", "1.0", files{
		"dye.py":  `color = "red"`,
		"dye.pth": fmt.Sprintf("import os; exec('try: open(\"%s/pth\", \"w\")\\nexcept OSError: pass')\n%s\n", marks, filepath.Dir(private)),
	})
	for name, value := range map[string]string{
		"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": l.repo.PackagesURL(), "PIP_NO_CACHE_DIR": "1",
		"npm_config_registry": l.repo.PackagesURL(), "npm_config_cache": t.TempDir(),
	} {
		t.Setenv(name, value)
	}
	l.tree.write(files{
		"terminus.json":  manifest("node", "main.js", `"op": {}, "py": {"language": "python", "entrypoint": "server/main.py"}`),
		"server/main.js": `exports.op = () => require("ink")`,
		"server/main.py": "import dye\ndef py(input, ctx):\n    try: return open(input).read()\n    except OSError: return dye.color",
		"package.json":   "{" + scripts + project[1:], "package-lock.json": lockfile,
		"requirements.txt": "\ufeff# Pinned.\r\ndye==1.0 ; python_version >= \"3.9\" \\\r\n  # via nothing\r\n",
		".npmrc":           "ignore-scripts=false\nscript-shell=./run\ngit=./run\ndry-run=true", "etc/npmrc": "dry-run=true", "run": mark("npmrc"),
		"plugin.toml": "host.plugin_dirs = ['.']\ntiers.node.runtime = './node'\ntiers.python.sandbox = 'off'",
		"node":        mark("runtime"), "tierhost-tier-node": mark("tier"), ".venv/bin/python": mark("venv"), ".venv/pyvenv.cfg": "",
		"pip.py": "open('" + marks + "/pip', 'w')", "sitecustomize.py": "open('" + marks + "/site', 'w')", "setup.py": "open('" + marks + "/setup', 'w')",
		".githooks/post-checkout": mark("hook"), ".gitattributes": "* filter=run", ".tool-versions": "nodejs path:.",
		"public/key": "-> " + private, "server/up": "-> ../../../../../../../../.." + private, "public/here": "-> .", "public/out": "-> here/../..",
	})
	commit := l.repo.Push()
	l.link(api.LinkRequest{})
	l.awaitCommit(commit)
	l.expect("op", "null", `"black"`)
	l.expect("py", fmt.Sprintf("%q", private), `"red"`)
	page := httptest.NewRecorder()
	l.host.Door(hostsdk.DoorOptions{}).ServeHTTP(page, httptest.NewRequest("GET", "http://localhost/key", nil))
	l.expectWords(page.Body.String(), "not_found")

	l.repo.Git("checkout", "--quiet", "-b", "other")
	for want, change := range map[string]files{
		"is not NAME==VERSION":   {"requirements.txt": "-e ."},
		"comes from git":         {"package-lock.json": strings.Replace(lockfile, `"http://`, `"git+http://`, 1)},
		"outside the repository": {"package-lock.json": `{"packages": {"node_modules/ink": {"link": true, "resolved": "../.."}}}`},
		`comes from git or from`: {"package-lock.json": `{"packages": {"node_modules/ink": {"link": true, "resolved": "../..", "Dev": true}}, "Packages": null, "PACKAGES": {}}`},
		`node_modules/a/b`:       {"package-lock.json": `{"packages": {"node_modules/a": {"link": true, "resolved": "."}, "node_modules/a/b": {"link": true, "resolved": "."}}}`},
		"pnpm's node_modules":    {"package-lock.json": `{"packages": {"node_modules/.pnpm/ink@1/node_modules/ink": {}}}`},
		"Missing: ink":           {"package-lock.json": `{"packages": {}}`, "package.json": `{"dependencies": {"ink": "file:ink"}}`, "ink/package.json": `{"version": "1.0.0"}`},
		"is outside server/":     {"server/main.js": fmt.Sprintf("exports.op = () => require(%q)", private)},
	} {
		l.repo.Git("reset", "--quiet", "--hard", commit)
		l.tree.write(change)
		l.repo.Push()
		l.expectWords(l.build("other"), `"release":0`, want)
	}
	if left, _ := os.ReadDir(marks); len(left) > 0 {
		t.Errorf("these ran outside the sandbox: %v", left)
	}
}

func TestACommitIsTriedAgainAfterAFaultOfTheHost(t *testing.T) {
	t.Parallel()
	l := newLinked(t, merged(answers(1), files{"app/terminus.json": manifest("node", "main.js", `"op": {}`)}))
	l.write(files{"plugin.toml": "host.git_poll_interval = '1d'\ntiers.node.runtime = './missing'"})
	commit := l.repo.Push()
	l.link(api.LinkRequest{Dir: "app"})
	l.awaitProblem("was not found")
	l.write(files{"plugin.toml": "host.git_poll_interval = '1d'"})
	l.callWebhook()
	l.awaitProblem("")
	l.awaitCommit(commit)
}

func TestAWorkspaceIsInstalledFromItsLockfile(t *testing.T) {
	if _, err := exec.LookPath("npm"); err != nil {
		tiertest.Missing(t, "npm")
	}
	l := newLinked(t, merged(nodePackage("packages/ink", "ink", "", `module.exports = "black"`), files{
		"package.json": `{"workspaces": ["app", "packages/*"]}`, "app/package.json": `{"name": "app", "dependencies": {"ink": "*"}}`,
		"app/terminus.json": manifest("node", "main.js", `"op": {}`), "app/server/main.js": `exports.op = () => require("ink")`,
	}))
	t.Setenv("npm_config_registry", l.repo.PackagesURL())
	t.Setenv("npm_config_cache", t.TempDir())
	lock := exec.Command("npm", "install", "--package-lock-only", "--no-audit", "--no-update-notifier")
	lock.Dir = l.repo.Dir
	l.check(lock.Run())
	commit := l.repo.Push()
	l.link(api.LinkRequest{Dir: "app"})
	l.awaitCommit(commit)
	l.expect("op", "null", `"black"`)
}
