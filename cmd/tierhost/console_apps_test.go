package main

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/tierhost/tierhost/internal/gittest"
)

func TestTheConsoleSwitchesAppsAndActivatesReleases(t *testing.T) {
	t.Parallel()
	do, repo := browser(t), startRepo(t)
	host := newSite(t, t.TempDir())
	host.serves = "--all"
	host.write("broken/plugin.toml", "[")
	host.start()
	author, other := newSite(t, repo.Dir), newScripted(t, "python", "def op(input, ctx): pass")
	for _, s := range []*site{author, other} {
		s.env = append(s.env, "TIERHOST_URL="+host.AdminURL, "TIERHOST_TOKEN="+host.Token)
	}
	other.exits(0, "deploy")
	author.install("1.0.0")
	for edition := range 2 {
		author.edition(edition + 1)
		author.exits(0, "deploy")
	}
	author.write("server/edition.ts", `throw new Error("<b>broken</b>")`)
	commit := repo.Push()
	author.setSecret("GIT_TOKEN", gittest.Token)
	author.exits(0, "link", "--repo", repo.URL)
	host.expect(request("POST", host.AdminURL+"/api/apps", `{"name": "broken"}`, "Authorization", "Bearer "+host.Token), "200 ")

	do(chromedp.Navigate(host.AdminURL+"/apps/paper"), says(".banner", "not signed in"), counts("#apps", 0))
	do(chromedp.Navigate(host.consoleURL()), says(".brand", "paper", "release 2"), keys("0"),
		says("#branch", repo.URL, commit[:12], "<b>broken</b>"), says(`nav a[href="#/releases"] .badge`, "1"), says("#hosts", "serves release 2"),
		click("#apps summary"), says("#apps a", "broken", "failed", "scripted"), shoot("releases"),
		press("Activate"), confirm(), says("#hosts", "serves release 1"), says(".brand", "release 1"))
	author.expectWords(author.exits(0, "call", "read"), "[1,")

	choose := func(app string) action {
		return all(until(`document.querySelector("#apps")`), evaluate(`document.querySelector("#apps").open = true`), click(`#apps a[href*="`+app+`"]`), says(".brand", app))
	}
	do(choose("scripted"), says("h1", "Releases"), counts("#branch", 0), counts("tbody tr", 1),
		choose("broken"), says(".banner", "plugin.toml:1"), says("#apps", "3 apps"), shoot("failed-app"),
		choose("paper"), counts("tbody tr", 2))
	if answer := request("GET", host.AdminURL+"/apps/paper/api/releases", ""); !strings.HasPrefix(answer, "401 ") {
		t.Errorf("with no token: %s", answer)
	}
}
