package hostsdk_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/oauth2"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/records/backendtest"
)

const (
	formType   = "Content-Type: application/x-www-form-urlencoded"
	asMember   = `{"url": "$URL/member"}`
	tokenStart = "0123456789-" // expectNoLeak looks for it.
)

var linkPattern = regexp.MustCompile(`http://[\w.:/]+/_tierhost/connect/[\w-]+`)

// A provider gives out tokens that last an hour, and takes each code and each refresh token once.
type provider struct {
	*connected
	address string
	cookie  string // The browser's, from the last sign-in.

	tokensMu sync.Mutex
	valid    map[string]string // Codes, with their challenge, and refresh tokens.
	issued   int
	asked    int
	fault    http.HandlerFunc // If set, it answers the next request.
}

func newProvider(t *testing.T) *provider {
	p := &provider{valid: map[string]string{}}
	p.connected = newConnected(t, "python", "", "", "")
	p.address = p.serve(http.HandlerFunc(p.serveToken))
	p.write(files{"plugin.toml": fmt.Sprintf("fetch.allow = [%q, %q]", p.service.Listener.Addr(), strings.TrimPrefix(p.address, "http://"))})
	p.declareScopes(`"read"`)
	return p
}

func (p *provider) declareScopes(scopes string) {
	auth := `{"type": "oauth2", "client_id": "id", "client_secret": "API_KEY", "scopes": [` + scopes + `],
		"authorize_url": "https://accounts.example.com/authorize?access_type=offline", "token_url": "` + p.address + `/token"}`
	p.declareEgress("python", `"connections": {
		"mine": {"url": "$URL/member", "scope": "member", "auth": `+auth+`}, "ours": {"url": "$URL/app", "auth": `+auth+`},
		"own": {"url": "$URL/own", "scope": "member", "auth": {"type": "bearer", "secret": "OWN_KEY"}},
		"shop": {"url": "$URL/shop", "auth": {"type": "bearer", "secret": "SHOP_KEY"}}}`, "")
}

func (p *provider) serveToken(w http.ResponseWriter, r *http.Request) {
	p.tokensMu.Lock()
	p.asked++
	fault := p.fault
	p.fault = nil
	p.tokensMu.Unlock()
	if fault != nil {
		fault(w, r)
		return
	}
	p.grant(w, r)
}

func (p *provider) grant(w http.ResponseWriter, r *http.Request) {
	p.tokensMu.Lock()
	defer p.tokensMu.Unlock()
	grant := r.PostFormValue("code") + r.PostFormValue("refresh_token")
	challenge, known := p.valid[grant]
	delete(p.valid, grant)
	w.Header().Set("Content-Type", "application/json")
	if !known || r.PostFormValue("client_secret") != apiKey ||
		challenge != "" && challenge != oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"error": "invalid_grant", "error_description": %q}`, grant+" of "+r.PostFormValue("client_secret"))
		return
	}
	p.issued++
	refresh := fmt.Sprint(tokenStart, "refresh", p.issued)
	p.valid[refresh] = ""
	fmt.Fprintf(w, `{"access_token": "%s%d", "token_type": "bot", "refresh_token": %q, "expires_in": 3600}`, tokenStart, p.issued, refresh)
}

func (p *provider) change(do func()) {
	p.tokensMu.Lock()
	defer p.tokensMu.Unlock()
	do()
}

func (p *provider) linkFor(member, connection string) string {
	return linkPattern.FindString(p.doesAs(member, `{"connect": "`+connection+`"}`))
}

// authorize begins a sign-in, and returns the address to which the service would send the browser back.
func (p *provider) authorize(link, connection string) string {
	p.Helper()
	begun := p.send("GET", link+"?sign_in="+connection, "")
	target, err := url.Parse(begun.header.Get("Location"))
	query := target.Query()
	if err != nil || target.Host != "accounts.example.com" || query.Get("access_type") != "offline" || query.Get("code_challenge_method") != "S256" {
		p.Fatalf("the sign-in began with %d %s %s", begun.status, target, begun.body)
	}
	p.cookie, _, _ = strings.Cut(begun.header.Get("Set-Cookie"), ";")
	code := "code-" + query.Get("state")
	p.change(func() { p.valid[code] = query.Get("code_challenge") })
	return query.Get("redirect_uri") + "?state=" + query.Get("state") + "&code=" + code
}

// comeBack is the browser's request to such an address.
func (p *provider) comeBack(address string) answer {
	return p.send("GET", address, "", "Cookie: "+p.cookie)
}

func (p *provider) signIn(member, connection string) {
	p.Helper()
	p.expectWords(p.comeBack(p.authorize(p.linkFor(member, connection), connection)).body, "Connected to "+connection, "Nothing more is needed")
}

// token returns the number of the token that a request carries.
func (p *provider) token(member, order string) string {
	p.Helper()
	if got := p.doesAs(member, order); !strings.HasPrefix(got, "200 ") {
		return got
	}
	r, _ := p.last()
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "+tokenStart)
}

func TestALinkSetsOnlyWhatItLists(t *testing.T) {
	t.Parallel()
	p := newProvider(t)
	connect := func(member string) api.ConnectLink {
		link, err := p.host.Client().Connect(t.Context(), api.ConnectRequest{Member: member})
		p.check(err)
		return link
	}
	p.expectEqual(fmt.Sprint(connect("").Missing, connect("ada").Missing), "[SHOP_KEY ours] [SHOP_KEY mine ours own]")
	link := *connect("").URL
	page := p.send("GET", link, "", "Host: tunnel.example.com")
	p.expectWords(page.body+page.header.Get("Referrer-Policy"), `name="SHOP_KEY"`, "Sign in to ours", "no-referrer", "!API_KEY", "!mine")
	p.expectEqual(p.send("GET", link+"?sign_in=mine", "").status, 400)
	p.expectWords(p.send("POST", link, "SHOP_KEY=a%0Ab", formType).body, "line break")
	p.expectWords(p.send("POST", link, "SHOP_KEY=+"+tokenStart+"first%0A&API_KEY=x&OTHER=x&key:own=x", formType).body, "Saved", `!name="SHOP_KEY"`)
	p.expectWords(p.send("POST", link, "SHOP_KEY=second", formType).body, "Nothing was saved")
	p.expectEqual(p.token("dev", `{"url": "$URL/shop"}`), "first")
	p.expectEqual(p.api("GET", "/secrets", "").body, `{"secrets":["API_KEY","SHOP_KEY"]}`)
	p.expectEqual(p.does(`{"connect": "shop"}`), `{"connected":true,"url":null}`)
	p.expectWords(p.does(`{"connect": "shops"}`), "forbidden", `use "shop"`)

	own := p.linkFor("ada", "own")
	p.expectWords(p.send("POST", own, "key:own="+tokenStart+"ada&OWN_KEY=x", formType).body, "Nothing more is needed")
	p.expectEqual(p.token("ada", `{"url": "$URL/own"}`), "ada")
	p.expectWords(p.token("bob", `{"url": "$URL/own"}`), "not_connected 428", "/_tierhost/connect/")
	p.will(status(401))
	p.expectWords(p.token("ada", `{"url": "$URL/own"}`), "not_connected", "refused its credential", "/_tierhost/connect/")
	p.expectWords(p.doesAs("ada", `{"connect": "own"}`), `"connected":false`)
	p.expectEqual(p.token("ada", `{"url": "$URL/own"}`), "ada") // The refusal had another cause, and nothing is lost.
	p.expectWords(p.doesAs("ada", `{"connect": "own"}`), `"connected":true`)

	for _, bad := range []string{link[:len(link)-2], link + "AAAA", p.door + "/_tierhost/connect/"} {
		p.expectEqual(p.send("GET", bad, "").status, 404)
	}
	p.advance(16 * time.Minute)
	p.expectWords(p.send("GET", link, "").body, "has expired", "!Sign in")
	p.write(files{"plugin.toml": p.allow() + `host.public_url = "https://app.example.com/base/"`})
	p.declareEgress("python", `"connections": {`+connections+`}`, "")
	p.expectWords(*connect("").URL, "https://app.example.com/base/_tierhost/connect/")
}

func TestASignInThatGoesWrongStoresNothing(t *testing.T) {
	t.Parallel()
	p := newProvider(t)
	back := func() string { return p.authorize(p.linkFor("ada", "mine"), "mine") }
	expectPage := func(address string, status int, words ...string) {
		t.Helper()
		page := p.comeBack(address)
		p.expectEqual(page.status, status)
		p.expectWords(page.body, append(words, "!0123456789")...)
		p.expectWords(p.doesAs("ada", `{"connect": "mine"}`), `"connected":false`)
	}
	denied := back()
	expectPage(strings.Replace(denied, "code=", "error=access_denied&x=", 1), 403, "was denied", "Sign in to mine")
	expectPage(denied, 400, "has been used")
	expectPage(strings.Replace(back(), "code=", "error=<b>&x=", 1), 400, "&lt;b&gt;")
	expectPage(strings.Replace(back(), "state=", "state=x", 1), 400, "has expired")
	expectPage(p.door+"/_tierhost/oauth/callback", 400, "has expired")
	forwarded := back()
	p.cookie = "another=browser"
	expectPage(forwarded, 400, "another browser")
	begunElsewhere := p.send("GET", p.linkFor("ada", "mine")+"?sign_in=mine", "", "Sec-Fetch-Site: cross-site")
	p.expectWords(begunElsewhere.body, "If you are not ada")
	late := back()
	p.advance(16 * time.Minute)
	expectPage(late, 400, "has expired")
	p.change(func() { p.expectEqual(p.asked, 0) })

	expectPage(back()+"x", 502, "invalid_grant", "[masked:API_KEY]")
	p.change(func() { p.fault = redirect(307, p.service.URL) })
	expectPage(back(), 502, "307")
	p.expectSent(0)

	good := back()
	p.expectEqual(p.comeBack(good).status, 200)
	p.expectEqual(p.comeBack(good).status, 400)
	p.change(func() { p.expectEqual(p.asked, 3) })
	p.expectEqual(p.token("ada", asMember), "1")
}

func TestTokensAreRefreshedAndLost(t *testing.T) {
	t.Parallel()
	p := newProvider(t)
	p.expectWords(p.does(`{"url": "$URL/app"}`), "not_connected 428", "tierhost connect", "!/_tierhost/")
	p.signIn("ada", "mine")
	p.signIn("bob", "mine")
	p.signIn("dev", "ours")
	p.expectEqual(p.token("ada", asMember)+p.token("bob", asMember)+p.token("bob", `{"url": "$URL/app"}`), "123")
	p.will(chunks(tokenStart+"1 ", tokenStart+"refresh1 ", tokenStart+"3"))
	p.expectEqual(p.doesAs("ada", asMember), "200 [masked:mine] [masked:mine] [masked:ours]")

	p.advance(time.Hour - 50*time.Second)
	p.change(func() { p.fault = status(503) })
	p.expectEqual(p.token("ada", asMember), "1") // It has not expired yet.
	p.advance(time.Minute)
	p.change(func() { p.fault = status(503) })
	p.expectWords(p.token("ada", asMember), "upstream_failed", "could not be refreshed", "503")
	p.expectEqual(p.token("ada", asMember), "4")
	p.will(status(401)) // The token was revoked early, and a write is sent again with a new one.
	p.expectEqual(p.token("ada", post("/member", "once")), "5")
	p.expectSent(2)

	p.change(func() { clear(p.valid) })
	p.will(status(401))
	lost := p.token("ada", asMember)
	p.expectWords(lost, "not_connected 428", "invalid_grant", "!0123456789")
	p.expectWords(p.api("GET", "/connections", "").body, `"member":"ada","problem":"the service refuses`, `"member":"bob","problem":""`)
	p.awaitLog("an account must be connected again")
	p.expectEqual(p.comeBack(p.authorize(linkPattern.FindString(lost), "mine")).status, 200)
	p.expectEqual(p.token("ada", asMember), "6")

	p.declareScopes(`"read", "write"`)
	p.expectWords(p.token("ada", asMember), "not_connected", "more scopes")
	p.check(p.host.Client().Disconnect(t.Context(), "mine", "ada"))
	p.expectWords(p.token("ada", asMember), "not_connected", "there is none yet")
	p.expectAnswer(p.api("DELETE", "/connections/mine?member=ada", ""), 404)
}

func TestAccountsMoveWithTheDataAndOneHostRefreshes(t *testing.T) {
	t.Parallel()
	target := backendtest.StartPostgres(t).NewDatabase(t)
	p := newProvider(t)
	p.signIn("ada", "mine")
	p.check(p.host.Close(context.Background()))
	_, err := hostsdk.CopyData(t.Context(), p.options, hostsdk.CopyOptions{To: target, SecretKey: strings.Repeat("cd", 32)})
	p.check(err)
	p.options.Database, p.options.SecretKey = target, strings.Repeat("cd", 32)
	p.open()
	p.expectEqual(p.token("ada", asMember), "1")

	options := p.options
	options.DataDir = t.TempDir()
	second, err := hostsdk.Open(t.Context(), options)
	p.check(err)
	defer second.Close(context.Background())
	// Every request is refused before the refresh may end, so all of them want one at once.
	var refused, callers sync.WaitGroup
	refused.Add(6)
	refuse := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(401); refused.Done() }
	p.will(refuse, refuse, refuse, refuse, refuse, refuse)
	p.change(func() { p.fault = func(w http.ResponseWriter, r *http.Request) { refused.Wait(); p.grant(w, r) } })
	for _, host := range []*hostsdk.Host{p.host, second, p.host, second, p.host, second} {
		callers.Go(func() {
			run, _ := host.Invoke(t.Context(), hostsdk.Request{Op: "plain", Member: "ada", Input: json.RawMessage(p.input(asMember, ""))})
			p.expectWords(string(run.Result), "200 answer")
		})
	}
	callers.Wait()
	p.change(func() { p.expectEqual(p.asked, 2) })
	p.expectEqual(p.token("ada", asMember), "2")
}
