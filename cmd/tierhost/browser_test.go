package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/tierhost/tierhost/plugin/tiertest"
)

type action = chromedp.Action[chromedp.Void]

// pageChanged matches the errors of an action that met a page as it was being left.
var pageChanged = regexp.MustCompile(`Cannot find context|context was destroyed|target navigated`)

// browser starts Chromium, and returns a function that runs actions in its one tab.
func browser(t *testing.T) func(...action) { return browserWithTabs(t)() }

// browserWithTabs starts Chromium, and returns a function that opens a tab.
func browserWithTabs(t *testing.T) (newTab func() func(...action)) {
	names := []string{"chromium", "chromium-browser", "google-chrome"}
	found := slices.IndexFunc(names, func(name string) bool { _, err := exec.LookPath(name); return err == nil })
	if found < 0 {
		tiertest.Missing(t, "Chromium")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(names[found]), chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	return func() func(...action) {
		tab, cancel := chromedp.NewContext(ctx)
		t.Cleanup(cancel)
		check(t, chromedp.Do(tab))
		ctx = tab // The next tab joins this one's browser.
		return actionsIn(tab, t)
	}
}

func actionsIn(ctx context.Context, t *testing.T) func(...action) {
	return func(actions ...action) {
		t.Helper()
		for i, action := range actions {
			err := chromedp.Do(ctx, action)
			for err != nil && pageChanged.MatchString(err.Error()) {
				err = chromedp.Do(ctx, action)
			}
			if err != nil {
				text, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText"))
				t.Fatalf("action %d: %v; the page says:\n%.2000s", i+1, err, text)
			}
		}
	}
}

func until(expression string) action {
	return chromedp.Poll[chromedp.Void]("!!("+expression+")", chromedp.WithPollingInterval(20*time.Millisecond), chromedp.WithPollingTimeout(30*time.Second))
}

func click(selector string) action { return chromedp.Click(chromedp.CSS(selector)) }

// fill replaces what a field holds.
func fill(selector, text string) action {
	return chromedp.Poll[chromedp.Void](fmt.Sprintf(`((field) => field && (field.value = %q, true))(document.querySelector(%q))`, text, selector), chromedp.WithPollingInterval(20*time.Millisecond))
}

// says waits for an element's text to hold each of the words.
func says(selector string, words ...string) action {
	list, _ := json.Marshal(words)
	return until(fmt.Sprintf(`%s.every((word) => [...document.querySelectorAll(%q)].some((element) => element.textContent.includes(word)))`, list, selector))
}
