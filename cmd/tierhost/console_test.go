package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tierhost/tierhost/plugin/tiertest"
)

const bigNumber = "1234567824702058496"

func TestTheConsole(t *testing.T) {
	t.Parallel()
	do := browser(t)
	var broken atomic.Bool
	provider := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if broken.Load() {
			panic(http.ErrAbortHandler)
		}
	}))
	defer provider.Close()
	s := newSite(t, t.TempDir())
	check(t, os.CopyFS(s.app, os.DirFS("testdata/shop")))
	manifest, err := os.ReadFile(s.app + "/terminus.json")
	check(t, err)
	s.write("terminus.json", strings.Replace(string(manifest), "PROVIDER", provider.Listener.Addr().String(), 1))
	s.write("plugin.toml", fmt.Sprintf("fetch.allow = [%q]", provider.Listener.Addr()))
	s.start()

	do(chromedp.Navigate(s.AdminURL), says(".banner", "not signed in"),
		chromedp.Navigate(s.consoleURL()), says("#link", "live"), until(`location.search === ""`),
		chromedp.Evaluate[chromedp.Void](`addEventListener("securitypolicyviolation", () => window.faulted = true), addEventListener("error", () => window.faulted = true)`))

	t.Log("ops")
	do(press("note"), until(`document.querySelector("[name=input]").value.replace(/\s/g, "") === '{"id":"first","n":3}'`),
		enter("[name=input]", "{"), click(".primary"), says(".alert", "The input is not JSON"),
		enter("[name=input]", `{"id": "first", "n": `+bigNumber+`}`), click(".primary"), says("#outcome", "completed", bigNumber, "<b>noting</b>"), shoot("ops"),
		press("large"), says("h1", "large"), click(".primary"), says("#outcome", "This is the start of"),
		press("digest"), says(".card", "0 3 1 1 *", "next at"), press("Run now"), says("#outcome", "completed", `"system"`), shoot("schedule"))

	t.Log("runs")
	do(chromedp.Evaluate[chromedp.Void](`document.activeElement.blur()`), keys("2"), says("tbody", "note", "digest"))
	s.expect(s.call("broken", "null"), "502 ")
	do(says("tbody tr:first-child", "broken", "failed", "<img src=x"), shoot("runs"), keys("j"), keys("\r"),
		says(".source mark", "raise ValueError"), click(".waterfall button"), says(".waterfall", "records_get", bigNumber), shoot("failure"),
		chromedp.Evaluate[chromedp.Void](`window.first = location.hash`), click("#again"), until(`location.hash !== first`), press("Runs"), says("h1", "Runs"),
		chromedp.SetValue(chromedp.CSS("[name=status]"), "failed"), until(`document.querySelectorAll("tbody tr").length === 2`))

	t.Log("secrets and approvals")
	do(press("Secrets"), says("tbody", "PAYMENT_KEY", "missing"), fill("[name=name]", "PAYMENT_KEY"), fill("[name=value]", "correct horse"), click(".primary"), says("tbody .status", "set"), shoot("secrets"))
	order := s.startRun("order", nil)
	do(says("nav .badge", "1"), press("Approvals"), says(".card", "Bearer [masked:PAYMENT_KEY]", `{"cents":1350}`), shoot("approvals"), click(".card .primary"), says("h1", "None waiting"), says(".card", "approved"),
		chromedp.Evaluate[chromedp.Void](`location.hash = "#/runs/`+order+`"`), until(`document.querySelector("#signal [name=name]")?.value === "shipped"`),
		fill("[name=payload]", `{"carrier": "bicycle"}`), click("#signal button"),
		says("h1", "completed"), says(".waterfall", "reserve", "attempt 2", "the warehouse is busy", "egress_invoke", "shipped"), shoot("waterfall"))
	broken.Store(true)
	do(click("#again"), press("an approval"), says("h1", "Approvals"), says(".card", "Approve", `{"cents":1350}`),
		click(".card .primary"), says("h1", "None waiting"), press("Runs"), says("tbody tr:first-child", "needs review"), click("tbody a"),
		says(".review", "/charges"), shoot("review"), press("Applied"), says(".waterfall", "shipped"), click("#cancel"), confirm(), says("h1", "cancelled"))

	t.Log("data")
	do(press("Data"), press("first"), until(`document.querySelector("#editor textarea")?.value.includes("`+bigNumber+`")`))
	check(t, s.command("records", "put", "notes", "first", `"theirs"`).Run())
	do(fill("#editor textarea", `[`+bigNumber+`]`), click("#editor .primary"), says("#editor", "Version conflict", "theirs"), shoot("data"),
		click("#editor .primary"), says("tbody", "["+bigNumber+"]"))
	s.expect(s.admin("GET", "/api/record?collection=notes&id=first"), `200 {"scope":"global","collection":"notes","id":"first","version":3,"data":[`+bigNumber+`]}`)
	do(fill("[name=where]", `{"carrier": "bicycle"}`), press("Query"), until(`document.querySelectorAll("tbody tr").length === 1`),
		click("tbody a"), press("Delete"), confirm(), says(".empty", "Nothing matches"),
		press("Capsule files"), says("tbody", "notes/last.txt"), shoot("files"), press("Collect"), says("tbody", bigNumber), shoot("collect"))
	s.expect(s.admin("GET", "/api/file?member=dev&path=notes/last.txt"), "200 first")

	t.Log("tiers")
	do(press("Tiers"), says(".facts", "Generation1", "4 kept ready"), click("#reload"), says(".facts", "Generation2"))
	for range 12 {
		s.call("digest", "null")
	}
	do(until(`document.querySelector('.chart [data-generation="2"]') && document.querySelector('.chart [data-status="failed"]')`), shoot("tiers"),
		until(`!window.faulted && !document.querySelector("main img, main b")`))

	t.Log("a restart")
	stop(s.dev)
	do(says(".banner", "does not answer"))
	s.start("--admin-listen", strings.TrimPrefix(s.AdminURL, "http://"))
	do(says(".banner", "not signed in", "tierhost status"), shoot("restart"))
}

func TestTheStartersPage(t *testing.T) {
	t.Parallel()
	do, s := browser(t), newSite(t, t.TempDir())
	check(t, s.command("init", s.app).Run())
	do(chromedp.Navigate(s.start().URL), fill("input", "<Ada>"), click("button"), says("output", "Hello, <Ada>! This is visit 1."), says("li", "<Ada>: 1"))
	s.expect(s.call("greet", `{"name": "Alan"}`), "200 ")
	do(says("li", "Alan: 1"), fill("input", "Grace"), doubleClick("button"), says("output", "Grace! This is visit 1."))
	s.expect(s.call("greet", `{"name": "Grace"}`), `200 {"result":{"greeting":"Hello, Grace!","visits":2}`)
	s.write("server/main.js", `exports.greet = exports.visitors = () => { throw new Error("on purpose") }`)
	do(says("ol", "on purpose"), fill("input", "Ada"), click("button"), says("output", "on purpose"))
	stop(s.dev)
	do(fill("input", "Ada"), click("button"), says("output", "cannot be reached"))
}

func TestTheConsolesLibrariesAreAsPublished(t *testing.T) {
	for ours, theirs := range map[string]string{"preact.js": "preact/dist/preact.mjs", "preact-hooks.js": "preact/hooks/dist/hooks.mjs", "htm.js": "htm/dist/htm.mjs"} {
		published, err := os.ReadFile("../../.ci/node_modules/" + theirs)
		if err != nil {
			tiertest.Missing(t, "the packages of .ci; run `npm ci` there")
		}
		if vendored, err := os.ReadFile("../../host-sdk/internal/transport/console/static/vendor/" + ours); err != nil || !bytes.Equal(vendored, published) {
			t.Errorf("%s is not .ci/node_modules/%s: %v", ours, theirs, err)
		}
	}
}
