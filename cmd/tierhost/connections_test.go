package main

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
)

// An oauthService refuses its first access token, and takes its refresh token once.
type oauthService struct {
	*site
	URL        string
	refreshing chan struct{} // The first refresh is reported here, and never answered.
	refreshes  sync.Map
}

func newOAuthService(t *testing.T, spendsToken bool) *oauthService {
	o, mux := &oauthService{refreshing: make(chan struct{}, 1)}, http.NewServeMux()
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=c&state="+url.QueryEscape(r.FormValue("state")), http.StatusFound)
	})
	mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/x-www-form-urlencoded") // As GitHub does.
		if r.FormValue("code") != "" {
			fmt.Fprint(w, "access_token=the-first-token&refresh_token=the-refresh-token")
		} else if _, seen := o.refreshes.LoadOrStore(r.FormValue("refresh_token"), true); !seen {
			o.refreshing <- struct{}{}
			<-r.Context().Done()
		} else if spendsToken {
			fmt.Fprint(w, "error=bad_refresh_token")
		} else {
			fmt.Fprint(w, "access_token=the-second-token")
		}
	})
	mux.HandleFunc("/api", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer the-second-token" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	service := httptest.NewServer(mux)
	t.Cleanup(service.Close)
	o.URL, o.site = service.URL, newScripted(t, "node", `exports.op = async () => (await fetch("`+service.URL+`/api")).status`)
	o.write("plugin.toml", fmt.Sprintf("fetch.allow = [%q]\nlimits.sync_op_timeout_ms = 60000", service.Listener.Addr()))
	o.write("terminus.json", fmt.Sprintf(`{"name": "<b>app", "capabilities": {"server": {"entrypoint": "server/main.js", "ops": {"op": {}}}, "egress": {"connections": {
		"git": {"url": "%s/api", "auth": {"type": "oauth2", "client_id": "id", "client_secret": "CLIENT", "authorize_url": "%[1]s/authorize", "token_url": "%[1]s/token"}}}}}}`, service.URL))
	return o
}

func TestConnectingInABrowser(t *testing.T) {
	do, o := browser(t), newOAuthService(t, false)
	o.expectWords(o.exits(4, "connect"), `"url":"http://127.0.0.1:8470/_tierhost/connect/`, `"missing":["CLIENT","git"]`)
	o.start()
	o.expectWords(o.exits(4, "connect", "--json=false"), "  CLIENT\n  git\n", o.site.URL+"/_tierhost/oauth/callback")
	waiting := o.command("connect", "--wait")
	link := field(t, startAndReadLine(t, waiting), "url")
	defer stop(waiting)

	do(chromedp.Navigate(o.consoleURL()), click(`nav a[href="#/connections"]`), says("main", "The secret CLIENT; The app's sign-in"), says("nav", "Connections1"),
		click("main form button"), says(`main a[href*="/_tierhost/connect/"]`, "Enter CLIENT, git"),
		chromedp.Navigate(link), says("h1", "Connect <b>app"), click("a.button"), says(`[role="alert"]`, "needs the secret CLIENT"),
		fill("input", "a client secret"), click("button"), says("main", "Saved"), until(`!document.querySelector("input")`),
		click("a.button"), says("main", "Connected to git", "Nothing more is needed"))
	check(t, waiting.Wait())
	o.expect(o.exits(0, "connect"), `{"url":null,"missing":[]}`)

	do(chromedp.Navigate(o.consoleURL()), click(`nav a[href="#/connections"]`), says("main", "the app"), until(`!document.querySelector("nav .badge")`),
		click("main button.danger"), confirm(), says("main", "The app's sign-in"))
	o.exits(6, "disconnect", "git")
}

func TestAKillDuringARefreshIsNotSilent(t *testing.T) {
	for spendsToken, want := range map[bool]string{false: `200 {"result":200}`, true: "a host stopped while it was refreshing"} {
		t.Run(fmt.Sprint("the token is spent: ", spendsToken), func(t *testing.T) {
			t.Parallel()
			o := newOAuthService(t, spendsToken)
			o.start().setSecret("CLIENT", "a client secret")
			jar, _ := cookiejar.New(nil)
			response, err := (&http.Client{Jar: jar}).Get(field(t, o.exits(4, "connect"), "url") + "?sign_in=git")
			check(t, err)
			check(t, response.Body.Close())
			var caller sync.WaitGroup
			caller.Go(func() { o.call("op", "null") })
			<-o.refreshing
			check(t, o.dev.Process.Kill())
			_ = o.dev.Wait()
			caller.Wait()

			o.start().expectWords(o.call("op", "null"), want)
			if !spendsToken {
				id := regexp.MustCompile(`run_\w+`).FindString(o.admin("GET", "/api/runs?status=completed"))
				o.expectWords(o.exits(0, "runs", "show", id, "--json=false"), "http_request  200", "GET "+o.URL+"/api")
			}
			if listed := o.admin("GET", "/api/connections"); strings.Contains(listed, "a host stopped") != spendsToken {
				t.Errorf("the connections are %s", listed)
			}
		})
	}
}
