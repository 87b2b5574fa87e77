package main

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tierhost/tierhost/records/backendtest"
	"github.com/tierhost/tierhost/records/database"
)

func TestTheConsoleSaysWhenItIsOutOfDate(t *testing.T) {
	t.Parallel()
	newTab, s := browserWithTabs(t), newDesk(t)
	s.env = append(s.env, "TIERHOST_TOKEN=a-token-that-outlasts-a-restart")
	s.start().call("count", "null")

	t.Log("more tabs than a browser has connections")
	var tabs []func(...action)
	for range 8 {
		do := newTab()
		// As in windows side by side, none of them is hidden.
		do(s.signIn(), evaluate(`Object.defineProperty(document, "hidden", {value: false})`), press("Runs"), counts("tbody tr", 1))
		tabs = append(tabs, do)
	}
	s.call("count", "null")
	tabs[0](counts("tbody tr", 2))
	do := tabs[7]

	t.Log("a pause")
	check(t, s.dev.Process.Signal(syscall.SIGSTOP))
	defer func() { _ = s.dev.Process.Signal(syscall.SIGCONT) }()
	do(says("#link", "down"), says(".banner", "paused", "out of date"), shoot("paused"))
	check(t, s.dev.Process.Signal(syscall.SIGCONT))
	do(says("#link", "live"), counts(".banner", 0))

	t.Log("an outage")
	stop(s.dev)
	do(press("Data"), says("main .alert", "does not answer"), counts(".empty", 0))
	s.start("--admin-listen", strings.TrimPrefix(s.AdminURL, "http://"))
	do(says("tbody", "count"), counts(".alert, .banner", 0))

	t.Log("an empty list, and a program that does not load")
	do(enter("[name=where]", "{"), press("Query"), says(".alert", "where is refused"), counts(".empty, tbody", 0),
		enter("[name=where]", `{"a": 1}`), press("Query"), says(".empty", "Nothing matches these filters"), press("Clear them"), says("tbody", "count"), holds("[name=where]", ""))
	s.write("server/main.js", "\nexports.count = (")
	do(says(".banner", "server/main.js:2: "), shoot("syntax"))
}

func TestAFormFromASchema(t *testing.T) {
	t.Parallel()
	do, s := browser(t), newDesk(t).start()
	field := func(name string) string { return "[data-property=" + name + "] > :is(input, textarea, select)" }
	inputIs := func(text string) action {
		return until(`JSON.stringify(document.querySelector("[name=input]").value.replace(/\n */g, "").replaceAll(": ", ":")) === JSON.stringify(String.raw` + "`" + text + "`)")
	}
	do(s.signIn(), visit("ops/signup"), holds(field("name"), "Ada"), says("#fields", "Full name", "A team pays by the seat."),
		enter(field("name"), "Ada\n<b>"), chromedp.SetValue(chromedp.CSS(field("plan")), "1"), enter(field("seats"), bigNumber),
		chromedp.SetValue(chromedp.CSS(field("news")), "1"), enter(field("city"), "Paris"), enter(field("tags"), "[1]"),
		inputIs(`{"name":"Ada\n<b>","plan":"team","seats":`+bigNumber+`,"news":false,"address":{"city":"Paris"},"tags":[1]}`),
		enter(field("city"), ""), enter(field("tags"), ""), chromedp.SetValue(chromedp.CSS(field("news")), "-1"),
		inputIs(`{"name":"Ada\n<b>","plan":"team","seats":`+bigNumber+`}`),
		enter(field("seats"), "1,5"), keys("\r"), until(`document.querySelector("#call :invalid").validationMessage.includes("a number")`),
		enter(field("seats"), ".5"), until(`document.querySelector("[name=input]").value.includes("0.5")`), keys("\r"), says(".alert", "seats"),
		enter("[name=input]", `{"name": "Alan", "plan": "free", "seats": 2, "extra": 1}`), holds(field("seats"), "2"),
		chromedp.Reload(), enter(field("name"), "Grace"), keys("\r"), says("#outcome", "completed", "Grace", `"extra": 1`), holds(field("name"), "Grace"),
		says("#activity figure", "Calls1", "Failures0 (0%)"), shoot("form"))

	t.Log("the run becomes a test, and an input to edit")
	do(press("Reset input"), holds(field("name"), "Ada"), press("Open the run"), click("#save-test"), enter("#test input", "grace"), keys("\r"),
		says("#test", "Saved tests/grace.json"), shoot("save-test"), click("#test .primary"), says("#test .alert", "exists already"),
		click("#edit"), holds(field("name"), "Grace"))
	s.expectWords(s.exits(0, "test"), `"failed":0`, "grace")
}

func TestFindingOneOfManyRunsByKeyboard(t *testing.T) {
	t.Parallel()
	do, s := browser(t), newDesk(t)
	check(t, os.Mkdir(s.data, 0o700))
	db, err := database.OpenSQLite(t.Context(), s.data)
	check(t, err)
	backendtest.FillRuns(t, db, 20_000)
	check(t, db.Close())
	do(s.start().signIn(), visit("ops/fill"), says("#activity figure", "Calls20,000", "400 (2%)", "10 ms; 19 ms"), says(".list", "400 failed"), shoot("charts"),
		keys("2"), counts("tbody tr", 100), keys("/ORDER-7.\r"), counts("tbody tr", 1), until(`location.hash === "#/runs?q=ORDER-7."`),
		keys("\x1b"), keys("j"), keys("\r"), says(".columns", "order-7."),
		evaluate("history.back()"), holds("[name=q]", "ORDER-7."), until(`document.activeElement.matches("tbody a")`), counts("tbody tr", 1), evaluate("history.back()"), holds("[name=q]", ""), counts("tbody tr", 100))

	t.Log("a page outlasts a reload")
	first := func(words string) action { return says("tbody tr:first-child", words) }
	do(enter("[name=member]", "m50"), keys("\r"), first("no stock for 19950"), shoot("many-runs"), evaluate("scrollTo(0, 1e6)"), press("Next page"), first("no stock for 9950"), until("scrollY === 0"),
		chromedp.Reload(), first("no stock for 9950"), holds("[name=member]", "m50"), press("Previous page"), first("no stock for 19950"),
		chromedp.SetValue(chromedp.CSS("[name=until]"), "2001-02-03T04:05"), says(".empty", "Nothing matches"),
		until(`new URLSearchParams(location.hash).get("until") === new Date("2001-02-03T04:05").toISOString()`), chromedp.Reload(), holds("[name=until]", "2001-02-03T04:05"),
		visit(`runs?q="order": "order-7." `), counts("tbody tr", 1),
		visit("logs?q=order 0"), counts(".logs li", 1), says(".logs", "took order 0", "no stock for 0"))
}

func TestTheConsoleFollowsAnotherHost(t *testing.T) {
	t.Parallel()
	do, server := browser(t), backendtest.StartPostgres(t)
	url := server.NewDatabase(t)
	author := newDesk(t).on(url)
	author.exits(0, "deploy")
	watched, other := newSite(t, t.TempDir()).on(url), newSite(t, t.TempDir()).on(url)
	watched.serves, other.serves = "desk", "desk"
	other.start()

	t.Log("logs")
	do(watched.start().signIn(), press("Logs"), says(".empty", "No run has printed"))
	other.startRun("chatty", nil)
	do(says(".logs li", "chatty", "running", "<b>begun</b>"), click("#pause"))
	other.exits(0, "records", "put", "notes", "done", "1")
	other.expect(other.call("chatty", "null"), "200 ")
	do(counts(".logs li", 1), click("#pause"), counts(`.logs li[data-status="completed"]`, 2), says(".logs li", "ended"), shoot("logs"))

	t.Log("a parent, its child and a start that was skipped")
	other.expect(other.call("parent", "null"), "200 ")
	do(visit("runs?op=parent&q=RUN_"), click("tbody a"), says(".waterfall li:nth-child(2)", "jobs_start", "skipped"), counts(".waterfall .status", 1), shoot("parent"),
		click("#save-test"), says("#test button", "Download"), counts("#test button", 1),
		click("#children a"), says("#parent", "parent"), says(".waterfall li:first-child", "soon", "timed out"), says(".waterfall li:last-child", "go", "waiting"),
		evaluate(`window.took = () => document.querySelector(".waterfall li:last-child .took").textContent, window.before = took()`), until(`took() !== before`),
		click("#again"), says(".said", "skipped", "No run was started"), shoot("child"),
		click("#cancel"), confirm(), says(".waterfall li:last-child", "cancelled"), click("#parent"), says("#children", "cancelled"),
		visit("ops/chatty"), says("#activity figure", "Calls2"))

	t.Log("the database is away")
	server.Stop()
	do(says(".banner", "The host says", "database"), press("Runs"), says("main .alert", "database"))
	server.Start(t)
	do(says("#link", "live"), says("tbody", "parent", "only"))
}
