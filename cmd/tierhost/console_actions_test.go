package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/secrets"
)

// newDesk makes the app in testdata/desk. The service that it writes to hangs up on every request.
func newDesk(t *testing.T) *site {
	provider := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	t.Cleanup(provider.Close)
	s := newSite(t, t.TempDir())
	check(t, os.CopyFS(s.app, os.DirFS("testdata/desk")))
	manifest, err := os.ReadFile(s.app + "/terminus.json")
	check(t, err)
	s.write("terminus.json", strings.ReplaceAll(string(manifest), "PROVIDER", provider.Listener.Addr().String()))
	s.write("plugin.toml", fmt.Sprintf("host.keep_runs = 30000\nfetch.allow = [%q]", provider.Listener.Addr()))
	return s
}

// signIn opens the console of a host that is running.
func (s *site) signIn() action {
	return all(chromedp.EmulateViewport(1100, 700), chromedp.Navigate(s.consoleURL()), says("#link", "live"), says("main", ""))
}

func (s *site) expectRuns(op string, count int) {
	s.Helper()
	if page, err := s.client().Runs(s.Context(), api.RunQuery{Op: op}); err != nil || len(page.Runs) != count {
		s.Errorf("%s has %d runs, not %d: %v", op, len(page.Runs), count, err)
	}
}

func TestADoubleClickActsOnce(t *testing.T) {
	t.Parallel()
	do, s := browser(t), newDesk(t).start()

	t.Log("two writes in doubt")
	pay := s.startRun("pay", nil)
	do(s.signIn(), says(`nav a[href="#/runs"] .badge`, "1"), press("Runs"), press("1 run needs review"), click("tbody a"), counts(".review", 2), shoot("reviews"),
		enter(".review [name=response]", `{"body": "first"}`), doubleClick(".review button", counts(".review", 1)),
		says(".review", "Write 1", `{"cents":2}`), holds(".review [name=response]", ""))
	s.expectWords(s.exits(7, "runs", "resolve", pay, "not_applied", "--write", "0"), "write 0 of run "+pay+" is settled already, as applied")
	s.expectWords(s.exits(0, "runs", "show", pay, "--json=false"), "tierhost runs resolve "+pay+" applied --write 1")
	do(press("Applied"), says("h1", "completed"), says(".columns", `"first",`+"\n"+`  ""`), counts("nav .badge", 0))

	t.Log("Run, Run again, Start and Send")
	do(visit("ops/count"), says("h1", "count"), doubleClick("#call .primary", says("#outcome", "completed")), press("Open the run"), says(".columns", "1"),
		doubleClick("#again", says(".columns", "2")),
		visit("ops/waits"), says("h1", "waits"), doubleClick("#call .primary", holds("#signal [name=name]", "go")),
		enter("#signal [name=name]", "other"), doubleClick("#signal button", says("#signals", "Sent other", "kept for a later wait", "Pending signals")), shoot("signals"),
		// A script's clicks have no count, and come before the page has changed.
		holds("#signal [name=name]", "go"), enter("#signal [name=name]", "other"), enter("#signal [name=payload]", "5"),
		evaluate(`for (let n = 0; n < 2; n++) document.querySelector("#signal button").click()`), counts("#signals tbody tr", 2),
		holds("#signal [name=payload]", "{}"), until(`!document.activeElement.form`),
		doubleClick("#cancel", says("dialog", "Cancel this run")), press("Keep it"), counts("dialog", 0),
		enter("#signal [name=name]", "go"), click("#signal button"), says("#signals", "The run was waiting for it", "Signals that it never took"), counts("#signals tbody tr", 2))
	s.expectRuns("count", 2)
	s.expectRuns("waits", 1)

	t.Log("Delete")
	do(visit("data/records?collection=notes&edit=count"), doubleClick("#editor .danger", says("dialog", "Delete count from the global notes?")), shoot("confirm"),
		keys("\r"), counts("dialog", 0),
		click("#editor .danger"), counts("dialog", 1), evaluate("history.back()"), counts("dialog, #editor", 0))
	s.expect(s.admin("GET", "/api/record?collection=notes&id=count"), "200 ")
}

func TestTheRecordEditorLosesNothing(t *testing.T) {
	t.Parallel()
	do, s := browser(t), newDesk(t).start()
	put := func(id, data string, more ...string) {
		s.exits(0, append([]string{"records", "put", "notes", id, data}, more...)...)
	}
	expect := func(query, end string) {
		t.Helper()
		s.expectWords(s.admin("GET", "/api/record?collection=notes&"+query), end)
	}
	put("a\nb", `"broken"`)
	put("ab", `"joined"`)
	do(s.signIn(), press("Data"), press(`"a\nb"`), holds("#editor textarea", `"broken"`), enter("#editor textarea", "1"), press("Save"), says(".said", "was saved"))
	expect("id=a%0Ab", `"version":2,"data":1}`)
	expect("id=ab", `"version":1,"data":"joined"}`)

	t.Log("a draft outlasts navigation, and keeps the version that it began from")
	do(press("ab"), holds("#editor textarea", `"joined"`), enter("#editor textarea", `"mine"`), says("#editor", "Not saved yet"),
		press("Tiers"), says("h1", "Tiers"), chromedp.Reload(), press("Data"), says(".unsaved", "ab"), shoot("unsaved"))
	s.exits(0, "records", "delete", "notes", "ab")
	put("ab", `"made again"`)
	do(click(".unsaved a"), holds("#editor textarea", `"mine"`), press("Close"), press("Keep it"), counts("dialog", 0),
		click("#editor .primary"), says("#editor", "Version conflict", "made again"))
	expect("id=ab", `"version":1,"data":"made again"}`)
	do(click("#editor .primary"), says("tbody", `"mine"`), counts("#editor, .unsaved", 0))

	t.Log("Query asks again")
	put("late", "7")
	do(press("Query"), says("tbody", "late"))

	t.Log("a member called global")
	do(chromedp.SetValue(chromedp.CSS("[name=scope]"), "installation"), holds("[name=member]", "dev"), enter("[name=member]", "global"), keys("\r"),
		says(".empty", `no record in notes of the member "global"`), press("New"), says("#editor h2", `the member "global"`),
		enter("#editor [name=id]", "own"), press("Save"), says("tbody", "own"), counts("tbody tr", 1))
	expect("id=own&member=global", `"scope":"installation"`)
	expect("id=own", "not_found")
}

func TestSecretsInTheConsole(t *testing.T) {
	t.Parallel()
	do, s := browser(t), newDesk(t)
	s.env = append(s.env, "TIERHOST_SECRET_KEY="+secretKey)
	const pem, exact = "-----BEGIN KEY-----\n AAAA\n-----END KEY-----\n", "\ufeffone\r\ntwo"
	s.write("exact.key", exact)
	s.write("binary.key", "\xff")
	upload := func(name string) action {
		return all(enter("[name=name]", "FILE"), chromedp.SetUploadFiles(chromedp.CSS("[name=file]"), []string{s.app + "/" + name}), click(".primary"))
	}
	do(s.start().signIn(), press("Secrets"), enter("[name=name]", "PEM"), enter("[name=value]", pem[:len(pem)-1]), keys("\r"), shoot("secret"), click(".primary"), says(".said", "PEM was set", "on 3 lines"),
		upload("binary.key"), says(".alert", "base64"), upload("exact.key"), says(".said", "FILE was set"))
	db, err := database.OpenSQLite(t.Context(), s.data)
	check(t, err)
	defer db.Close()
	if values, err := secrets.NewStore(db, secretKey, "").Values(); err != nil || values["PEM"] != pem || values["FILE"] != exact {
		t.Errorf("got %q, %v", values, err)
	}
	do(press("Remove"), confirm(), counts("tbody tr", 1), counts(".said:empty", 1))

	stop(s.dev)
	s.env = append(s.env, "TIERHOST_SECRET_KEY="+strings.Repeat("cd", 32))
	do(s.start().signIn(), press("Secrets"), says(".banner", "is not the one that PEM was stored with"), says("tbody .status", "unreadable"), says("nav .badge", "1"), shoot("wrong-key"),
		visit("runs?q=AAAA"), says(".alert", "could reveal a secret"))
}

func TestManyApprovalsInTheConsole(t *testing.T) {
	t.Parallel()
	do, s := browser(t), newDesk(t).start()
	s.exits(0, "call", "ask", "--background", "--member", "ada")
	do(s.signIn(), says("nav .badge", "102"), press("Approvals"), counts(".card", 100), says(".card", "a run of ask", "ada"),
		evaluate(`scrollTo(0, 1e6)`), press("Next page"), counts(".card", 2), until(`scrollY === 0`),
		doubleClick(".card .danger", says(".card", "denied", "Deny")), says("h1", "101 waiting"), counts(".card .status", 1))
	stop(s.dev)
	do(click(".card:last-child .primary"), says(".card:last-child .alert", "did not answer"))
}
