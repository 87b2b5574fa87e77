package hostsdk_test

import (
	"bufio"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/plugin"
)

const opPath = "/_terminus/server/"

func (f *fixture) expectAnswer(got answer, status int, words ...string) {
	f.Helper()
	if got.status != status || status >= 400 && got.code().Status() != status {
		f.Errorf("got %d %.300s; want %d", got.status, got.body, status)
	}
	f.expectWords(got.body, words...)
}

func TestDoor(t *testing.T) {
	t.Parallel()
	f := newProbe(t, "python", "host.allowed_hosts = ['app.test', '*.wild.test', 'port.test:81']\nlimits.body_bytes = 1000")
	f.write(files{"terminus.json": manifest("python", "main.py", probeOps+`, "gone": {}, "nightly": {"background_only": true}, "order": {"durable": true}`)})
	door := f.serve(f.open().host.Door(hostsdk.DoorOptions{})) + opPath
	for _, c := range []struct {
		op, body, header string
		status           int
		word             string
	}{
		{"echo", `{"input": {"b": 1, "a": "<"}}`, "", 200, `{"result":{"a":"<","b":1}}`},
		{"echo", "\uFEFF{}", "Content-Type: Application/JSON; charset=utf-8", 200, `{"result":null}`},
		{"echo", `{"input":` + nested(256) + `}`, "", 200, "0"},
		{"whoami", `{}`, "", 200, `["dev","dev-dev",`},
		{"whoami", `{}`, "X-Tierhost-Member: ann", 200, `["ann","dev-ann",`},
		{"echo", `{}`, "X-Tierhost-Member: a b", 400, "member"},
		{"echo", `{}`, "X-Tierhost-Member: " + strings.Repeat("a", 201), 400, "member"},
		{"echo", `{}`, "X-Tierhost-Member: system", 403, "system"},
		{"echo", ``, "", 400, "the text ends"},
		{"echo", `{"input": 1} x`, "", 400, "byte 14"},
		{"echo", `[]`, "", 400, "not an object"},
		{"echo", `{"input": 1, "Input": 1}`, "", 400, "Input"},
		{"echo", `{"input":` + nested(257) + `}`, "", 400, "json_depth"},
		{"echo", `{"input":` + text(1001) + `}`, "", 413, "body_bytes"},
		{"echo", `{"input":` + text(100_000) + `}`, "", 413, "body_bytes"},
		{"echo", `{}`, "Content-Type: text/plain", 415, "application/json"},
		{"ecoh", `{}`, "", 404, `did you mean \"echo\"`},
		{"nightly", `{}`, "", 400, "background"},
		{"order", `{}`, "", 400, "background"},
		{"gone", `{}`, "", 502, "no function named gone"},
		{"spin", `{}`, "", 504, "timeout_ms"},

		{"echo", `{}`, "Host: localhost:1", 200, ""},
		{"echo", `{}`, "Host: [::1]:1", 200, ""},
		{"echo", `{}`, "Host: APP.test:1", 200, ""},
		{"echo", `{}`, "Host: localhost.evil.test", 403, "allowed_hosts"},
		{"echo", `{}`, "Origin: https://a.wild.test", 200, ""},
		{"echo", `{}`, "Origin: http://port.test:81", 200, ""},
		{"echo", `{}`, "Origin: http://port.test:82", 403, "Origin"},
		{"echo", `{}`, "Origin: https://notwild.test", 403, "Origin"},
		{"echo", `{}`, "Origin: null", 403, "Origin"},
	} {
		f.expectAnswer(f.send("POST", door+c.op, c.body, strings.FieldsFunc(c.header, func(rune) bool { return false })...), c.status, c.word)
	}
	f.expectAnswer(f.send("GET", door+"echo", ""), 405)

	const origin = "http://localhost:5173"
	got := f.send("POST", door+"whoami", "{}", "Origin: "+origin)
	f.expectWords(fmt.Sprint(got.header), "Access-Control-Allow-Origin:["+origin, "Access-Control-Expose-Headers:[X-Tierhost-Run", "X-Tierhost-Run:[run_")
	f.expectWords(got.body, got.header.Get("X-Tierhost-Run"))
	preflight := f.send("OPTIONS", door+"echo", "", "Origin: "+origin, "Access-Control-Request-Method: POST")
	f.expectAnswer(preflight, 204)
	f.expectWords(fmt.Sprint(preflight.header), origin, "X-Tierhost-Member", "POST")
	f.expectAnswer(f.send("OPTIONS", door+"echo", "", "Origin: http://evil.test"), 403)
}

func TestDoorTokenAndMember(t *testing.T) {
	t.Parallel()
	f := newProbe(t, "python", "").open()
	door := f.serve(f.host.Door(hostsdk.DoorOptions{Token: "door"})) + opPath + "echo"
	f.expectAnswer(f.send("POST", door, "{}"), 401)
	f.expectAnswer(f.send("POST", door, "{}", "Authorization: Bearer "+f.host.Token()), 401)
	f.expectAnswer(f.send("POST", door, "{}", "Authorization: Bearer door", "Host: box.test", "Origin: http://box.test"), 200)
	f.expectAnswer(f.send("POST", door, "{}", "Authorization: Bearer door", "Origin: http://evil.test"), 403)

	mounted := f.serve(http.StripPrefix("/mine", f.host.Door(hostsdk.DoorOptions{Member: func(r *http.Request) (string, error) {
		if user := r.Header.Get("User"); user != "" {
			return user, nil
		}
		return "", errors.New("sign in")
	}}))) + "/mine" + opPath + "whoami"
	f.expectAnswer(f.send("POST", mounted, "{}", "User: ann", "X-Tierhost-Member: bob"), 200, "dev-ann")
	f.expectAnswer(f.send("POST", mounted, "{}", "X-Tierhost-Member: bob"), 401, "sign in")
	f.expectAnswer(f.send("POST", mounted, "{}", "User: system"), 403)
}

func TestStaticFiles(t *testing.T) {
	t.Parallel()
	f := newProbe(t, "fake", "")
	f.options.DataDir = f.path("public/data")
	f.write(files{
		"public/index.html": "home", "public/a b/index.html": "inner", "public/bare/app.js": "code", "public/.env": "secret",
		"public/out": "-> ../terminus.json", "other/index.html": "other",
		"public/absolute": "-> " + f.path("public/bare/app.js"), "public/folder": "-> a b", "public/db": "-> data/tierhost.db",
		"public/away": "-> ../other",
	})
	site := f.serve(f.open().host.Door(hostsdk.DoorOptions{}))
	f.expectAnswer(f.send("GET", site+"/", ""), 200, "home")
	f.expectAnswer(f.send("GET", site+"/a%20b/", ""), 200, "inner")
	f.expectWords(f.send("GET", site+"/a%20b?q=1", "").header.Get("Location"), "./a%20b/?q=1")
	f.expectWords(f.send("GET", site+"/bare/app.js", "").header.Get("Content-Type"), "javascript")
	for _, path := range []string{"/bare/", "/.env", "/out", "/../terminus.json", "/%2e%2e/terminus.json", "/data/tierhost.db", "/a%00", "/db", "/away/"} {
		f.expectAnswer(f.send("GET", site+path, ""), 404)
	}
	f.expectAnswer(f.send("GET", site+"/absolute", ""), 200, "code")
	f.expectAnswer(f.send("GET", site+"/folder/", ""), 200, "inner")
	f.expectAnswer(f.send("POST", site+"/", ""), 405)
	f.expectAnswer(f.send("GET", site+"/", "", "Host: evil.test"), 403)
	f.write(files{"plugin.toml": "host.static_dir = 'other'"})
	f.await("the new folder", func() bool { return f.send("GET", site+"/", "").body == "other" })
}

func TestStaticFallback(t *testing.T) {
	t.Parallel()
	f := newProbe(t, "fake", "host.static_fallback = 'index.html'")
	f.write(files{"public/index.html": "home", "public/about.html": "about", "public/bare/app.js": "code"})
	site := f.serve(f.open().host.Door(hostsdk.DoorOptions{}))
	const page = "Accept: text/html,application/xhtml+xml,*/*;q=0.8"
	for _, path := range []string{"/orders/7", "/orders/7/?tab=a", "/users/ada.lovelace", "/bare"} {
		got := f.send("GET", site+path, "", page)
		f.expectAnswer(got, 200, "home")
		f.expectWords(fmt.Sprint(got.header), "Content-Type:[text/html", "Accept")
	}
	f.expectAnswer(f.send("GET", site+"/about.html", "", page), 200, "about")
	for _, path := range []string{"/gone.js", "/img/gone.PNG", "/.env", "/_terminus/other"} {
		f.expectAnswer(f.send("GET", site+path, "", page), 404)
	}
	f.expectAnswer(f.send("GET", site+"/orders/7", "", "Accept: application/json"), 404)
	f.expectAnswer(f.send("POST", site+"/orders/7", "{}", page), 404)
	f.write(files{"plugin.toml": "host.static_fallback = ''"})
	f.await("the fallback to end", func() bool { return f.send("GET", site+"/orders/7", "", page).status == 404 })
}

func TestCompressedBodies(t *testing.T) {
	t.Parallel()
	f := newProbe(t, "fake", "limits.body_bytes = 200000").open()
	echo := f.serve(f.host.Door(hostsdk.DoorOptions{})) + opPath + "echo"
	compress := func(coding, body string) string {
		var compressed strings.Builder
		var writer io.WriteCloser = gzip.NewWriter(&compressed)
		if coding == "deflate" {
			writer = zlib.NewWriter(&compressed)
		}
		_, err := io.WriteString(writer, body)
		f.check(errors.Join(err, writer.Close()))
		return compressed.String()
	}
	for _, coding := range []string{"gzip", "X-GZIP", "deflate"} {
		header := "Content-Encoding: " + coding
		f.expectAnswer(f.send("POST", echo, compress(coding, `{"input":`+text(150_000)+`}`), header), 200)
		f.expectAnswer(f.send("POST", echo, compress(coding, `{"input":`+text(20_000_000)+`}`), header), 413, "body_bytes")
		f.expectAnswer(f.send("POST", echo, "{}", header), 400, "Content-Encoding")
		f.expectAnswer(f.send("POST", echo, compress(coding, "{}")[:12], header), 400)
	}
	f.expectAnswer(f.send("POST", echo, "{}", "Content-Encoding: identity"), 200)
	f.expectAnswer(f.send("POST", echo, "{}", "Content-Encoding: br"), 415, "use gzip")

	line := compress("gzip", `{"collection": "notes", "id": "a", "data": 1}`)
	admin := f.serve(f.host.Admin(hostsdk.AdminOptions{}))
	f.expectAnswer(f.send("POST", admin+"/api/records/import", line, "Content-Encoding: gzip", "Authorization: Bearer "+f.host.Token()),
		200, `{"imported":1}`)
}

func TestTwoConsolesOnOnePort(t *testing.T) {
	t.Parallel()
	one, two := newProbe(t, "fake", "").open(), newProbe(t, "fake", "").open()
	routes := http.NewServeMux()
	routes.Handle("/one/", http.StripPrefix("/one", one.host.Admin(hostsdk.AdminOptions{})))
	routes.Handle("/two/", http.StripPrefix("/two", two.host.Admin(hostsdk.AdminOptions{})))
	site := one.serve(routes)
	jar, err := cookiejar.New(nil)
	one.check(err)
	browser := http.Client{Jar: jar}
	defer browser.CloseIdleConnections()
	for _, path := range []string{"/one/?token=" + one.host.Token(), "/two/?token=" + two.host.Token(), "/one/api/tiers", "/two/api/tiers"} {
		response, err := browser.Get(site + path)
		one.check(err)
		if one.check(response.Body.Close()); response.StatusCode != 200 {
			t.Errorf("%s gave %s", path, response.Status)
		}
	}
}

func TestProxy(t *testing.T) {
	t.Parallel()
	f := newProbe(t, "fake", "").open()
	dev := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			fmt.Fprintf(w, "%s %s %s", r.Method, r.RequestURI, r.Header["Cookie"])
			return
		}
		conn, stream, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		_, _ = io.Copy(conn, stream)
	}))
	defer dev.Close()
	target, _ := url.Parse(dev.URL)
	site := f.serve(f.host.Door(hostsdk.DoorOptions{Proxy: target}))

	f.expectAnswer(f.send("PUT", site+"/a%2Fb?c=d", "", `Cookie: a={"x":1}; tierhost_console_8471=secret; b=2`), 200, `/a%2Fb?c=d [a={"x":1}; b=2]`)
	for _, target := range []string{"/a//b/../c", "/x?a=1;2&b=3", "/x?b=%zz&a=%2f+&&c", "/%7e%2c?", "//x?import&raw"} {
		f.expectAnswer(f.send("GET", site+target, ""), 200, "GET "+target+" ")
	}
	f.expectAnswer(f.send("POST", site+opPath+"echo", "{}"), 200, "result")

	f.expectAnswer(f.send("GET", site+"/@fs/app/%2etierhost/host.json", ""), 404)
	remote := f.serve(f.host.Door(hostsdk.DoorOptions{Proxy: target, Token: "door"}))
	f.expectAnswer(f.send("GET", remote+"/", ""), 401)
	first := f.send("GET", remote+"/?z=1;2&door_token=door&a", "")
	f.expectAnswer(first, 200, "/?z=1;2&a ", "!door")
	cookie, _, _ := strings.Cut(first.header.Get("Set-Cookie"), ";")
	f.expectAnswer(f.send("GET", remote+"/", "", "Cookie: "+cookie), 200, "!door")
	f.expectAnswer(f.send("POST", remote+opPath+"echo", "{}", "Cookie: "+cookie), 401)

	conn, err := net.Dial("tcp", strings.TrimPrefix(site, "http://"))
	f.check(err)
	defer conn.Close()
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	stream := bufio.NewReader(conn)
	response, err := http.ReadResponse(stream, nil)
	f.check(err)
	defer response.Body.Close()
	fmt.Fprintln(conn, "both ways")
	if line, err := stream.ReadString('\n'); response.StatusCode != 101 || line != "both ways\n" {
		t.Errorf("got %s, then %q, %v", response.Status, line, err)
	}

	dev.Close()
	f.expectAnswer(f.send("GET", site+"/", ""), 502, "does not answer")
	page := f.send("GET", site+"/", "", "Accept: text/html")
	f.expectWords(fmt.Sprint(page), "502", "<h1>Waiting for your dev server", dev.URL)

	*target = url.URL{Scheme: "http", Host: strings.TrimPrefix(site, "http://")}
	f.expectAnswer(f.send("GET", site+"/", ""), 502, "leads back")
}

func TestAdmin(t *testing.T) {
	t.Parallel()
	f := newProbe(t, "fake", "").open()
	f.check(f.host.Wait(t.Context()))
	admin := f.serve(http.StripPrefix("/admin", f.host.Admin(hostsdk.AdminOptions{}))) + "/admin"
	bearer := "Authorization: Bearer " + f.host.Token()

	f.expectAnswer(f.send("GET", admin+"/api/health", ""), 200)
	f.expectAnswer(f.send("GET", admin+"/api/ready", ""), 200)
	for _, path := range []string{"/api", "/api/events", "/api/records/export", "/console/absent", "/api/tiers", "/metrics", "/absent", "/?token=wrong", "/api/tiers?token=" + f.host.Token()} {
		f.expectAnswer(f.send("GET", admin+path, "", "Authorization: Bearer wrong"), 401)
	}
	f.expectAnswer(f.send("GET", admin+"/", ""), 200, "console/main.js")
	f.expectAnswer(f.send("GET", admin+"/absent", "", bearer), 404)
	f.expectAnswer(f.send("GET", admin+"/api/tiers/reload", "", bearer), 405)
	for _, header := range []string{"Host: evil.test", "Origin: http://127.0.0.1:1", "Sec-Fetch-Site: same-site"} {
		f.expectAnswer(f.send("POST", admin+"/api/tiers/reload", "", bearer, header), 403)
		f.expectAnswer(f.send("GET", admin+"/api/tiers", "", bearer, header), 403)
	}
	f.expectAnswer(f.send("GET", admin+"/", "", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: navigate"), 200)
	f.expectAnswer(f.send("POST", admin+"/api/tiers/reload", "", bearer, "Sec-Fetch-Site: same-origin", "Origin: http://evil.test"), 403)
	f.expectAnswer(f.send("HEAD", admin+"/api/events", "", bearer), 200)
	for path, allowed := range map[string]string{"/api/record": "DELETE, GET, PUT", "/api/runs/a/cancel": "POST", "/api/health": "GET", "/": "GET"} {
		got := f.send("PATCH", admin+path, "", bearer)
		f.expectAnswer(got, 405)
		f.expectWords(fmt.Sprint(got.header), "Allow:["+allowed+"]")
	}

	launch := f.send("GET", admin+"/?token="+f.host.Token(), "")
	f.expectWords(fmt.Sprint(launch), "303", "Location:[./]", "HttpOnly", "SameSite=Strict")
	cookie, _, _ := strings.Cut(launch.header.Get("Set-Cookie"), ";")
	got := f.send("POST", admin+"/api/tiers/reload", "", "Cookie: "+cookie, "Origin: "+strings.TrimSuffix(admin, "/admin"), "X-Request-Id: mine")
	f.expectAnswer(got, 200, `{"name":"fake","state":"ready","generation":2,`, `{"name":"node","state":"idle","generation":0,"pid":0,`)
	f.expectWords(fmt.Sprint(got.header), "X-Request-Id:[mine]", "frame-ancestors 'none'", "nosniff", "no-store", "!Access-Control")

	f.call("echo", "1")
	f.expectError(f.call("made up", "1"), plugin.CodeNotFound)
	f.expectWords(f.metrics(), `tierhost_calls_total{op="echo",outcome="ok"} 1`, `tierhost_calls_total{op="",outcome="not_found"} 1`,
		`tierhost_call_duration_seconds_count{op="echo"} 1`, `tierhost_tier_generation{tier="fake"} 2`, `tierhost_tier_ready{tier="node"} 0`)
}

func TestListen(t *testing.T) {
	t.Parallel()
	f := newProbe(t, "fake", "host.listen = '127.0.0.1:0'\nhost.admin_listen = '127.0.0.1:0'").open()
	listeners, err := f.host.Listen(hostsdk.ListenOptions{DoorToken: "unused on loopback"})
	f.check(err)
	f.expectAnswer(f.send("POST", listeners.URL+opPath+"echo", "{}"), 200)
	f.expectAnswer(f.send("GET", listeners.AdminURL+"/api/tiers", ""), 401)
	listeners.Close()

	// The door's port is free after Close, and again after a Listen that fails at the admin address.
	door := strings.TrimPrefix(listeners.URL, "http://")
	_, err = f.host.Listen(hostsdk.ListenOptions{Address: door, AdminAddress: "0.0.0.0:0"})
	f.expectWords(fmt.Sprint(err), "can be reached from other machines")
	listeners, err = f.host.Listen(hostsdk.ListenOptions{Address: door})
	f.check(err)
	listeners.Close()
}

func TestFetchThroughAnOp(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language string) {
		f := newProbe(t, language, "").open()
		site := f.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/slow" {
				<-r.Context().Done()
			}
			w.Header().Set("Content-Type", "text/plain")
			fmt.Fprint(w, r.UserAgent())
		}))
		fetch := fmt.Sprintf(`"fetch"," %s/ "`, site)
		page := func(agent string) string {
			return fmt.Sprintf(`{"body":%q,"content_type":"text/plain","status":200,"truncated":false,"url":"%s/"}`, agent, site)
		}
		f.steps("dev", step{fetch, `"url_not_allowed"`})
		allow := fmt.Sprintf("fetch.allow = [%q]\n", strings.TrimPrefix(site, "http://"))
		f.write(files{"plugin.toml": allow})
		f.steps("dev", step{fetch, page("tierhost-fetch/1.0")})
		f.write(files{"plugin.toml": allow + "limits.host_call_timeout_ms = 200"})
		f.steps("dev", step{fmt.Sprintf(`"fetch","%s/slow"`, site), `"deadline_exceeded"`})
		if language == "node" {
			f.write(files{"plugin.toml": allow + "host.parity = true"})
			f.steps("dev", step{fetch, page("terminus-appd-fetch/1.0")})
		}
	})
}
