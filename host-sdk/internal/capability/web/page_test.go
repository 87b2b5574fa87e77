package web

import (
	"compress/gzip"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tierhost/tierhost/host-sdk/internal/base/netguard"
	"github.com/tierhost/tierhost/plugin"
)

func codeOf(err error) plugin.Code {
	if err == nil {
		return ""
	}
	return plugin.AsError(err).Code
}

func serve(t *testing.T, handler http.HandlerFunc) (Client, string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return Client{Transport: netguard.Guard{Allow: []string{server.Listener.Addr().String()}}.Transport(t.Context())}, server.URL
}

func TestOnlyAllowedAddressesAreReached(t *testing.T) {
	var reached atomic.Int32
	_, closed := serve(t, func(http.ResponseWriter, *http.Request) { reached.Add(1) })
	client, open := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusFound)
	})
	for _, address := range []string{closed, strings.Replace(closed, "127.0.0.1", "localhost", 1), "ftp://localhost/", "file:///x"} {
		for _, address := range []string{address, open + "?to=" + url.QueryEscape(address)} {
			if _, err := client.Get(t.Context(), address); codeOf(err) != plugin.CodeURLNotAllowed {
				t.Errorf("%s: %v", address, err)
			}
		}
	}
	if reached.Load() > 0 {
		t.Error("the server that is not allowed was reached")
	}
}

// Go never uses a proxy for loopback, so only the transport itself can show this.
func TestProxyVariablesAreIgnored(t *testing.T) {
	if (netguard.Guard{}).Transport(t.Context()).Proxy != nil {
		t.Error("the transport has a proxy")
	}
}

func TestRedirectsAndStatuses(t *testing.T) {
	client, site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if left, _ := strconv.Atoi(r.URL.Path[1:]); left > 0 {
			http.Redirect(w, r, fmt.Sprint("/", left-1), http.StatusTemporaryRedirect)
			return
		}
		http.Error(w, r.Method+r.URL.Query().Get("q"), http.StatusServiceUnavailable)
	})
	want := Page{Status: 503, URL: site + "/0", Body: "GET\n", ContentType: "text/plain; charset=utf-8"}
	if page, err := client.Get(t.Context(), site+"/5"); err != nil || page != want {
		t.Errorf("five redirects: %+v, %v", page, err)
	}
	if _, err := client.Get(t.Context(), site+"/6"); codeOf(err) != plugin.CodeUpstreamFailed {
		t.Errorf("six redirects: %v", err)
	}
	if page, err := client.Get(t.Context(), site+"/?q= a"); err != nil || page.Body != "GET a\n" {
		t.Errorf("a space: %+v, %v", page, err)
	}
}

func TestHTTPS(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "secure") }))
	server.StartTLS()
	defer server.Close()
	transport := netguard.Guard{Allow: []string{server.Listener.Addr().String()}}.Transport(t.Context())
	client := Client{Transport: transport}
	if _, err := client.Get(t.Context(), server.URL); codeOf(err) != plugin.CodeUpstreamFailed || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("an unknown certificate: %v", err)
	}
	transport.TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig
	if page, err := client.Get(t.Context(), server.URL); err != nil || page.Body != "secure" {
		t.Errorf("%+v, %v", page, err)
	}
}

func TestSizes(t *testing.T) {
	client, site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		count, _ := strconv.Atoi(r.URL.Query().Get("count"))
		switch body := strings.Repeat(r.URL.Query().Get("of"), count); r.URL.Path {
		case "/gzip":
			w.Header().Set("Content-Encoding", "gzip")
			packer := gzip.NewWriter(w)
			fmt.Fprint(packer, body)
			_ = packer.Close()
		case "/endless":
			for r.Context().Err() == nil {
				fmt.Fprint(w, "more")
			}
		case "/broken":
			w.Header().Set("Content-Length", "10")
		default:
			fmt.Fprint(w, body)
		}
	})
	for path, want := range map[string]string{
		"/?of=😀&count=49152":        "49152 false ",
		"/?of=😀&count=49153":        "49152 true ",
		"/?of=x&count=524288":       "49152 true ",
		"/?of=x&count=524289":       "0 false payload_too_large",
		"/gzip?of=x&count=524288":   "49152 true ",
		"/gzip?of=x&count=50000000": "0 false payload_too_large",
		"/endless":                  "0 false payload_too_large",
		"/broken":                   "0 false upstream_failed",
	} {
		page, err := client.Get(t.Context(), site+path)
		if got := fmt.Sprintf("%d %t %s", len([]rune(page.Body)), page.Truncated, codeOf(err)); got != want {
			t.Errorf("%s: %s, %v; want %s", path, got, err, want)
		}
	}
}

func TestAPageThatStallsEndsWithTheCall(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	client, site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "the start")
		_ = http.NewResponseController(w).Flush()
		cancel()
		<-r.Context().Done()
	})
	if page, err := client.Get(ctx, site); err == nil {
		t.Errorf("got %+v", page)
	}
}

func TestCharsets(t *testing.T) {
	padding := strings.Repeat(" ", 2000)
	for _, c := range [][3]string{
		{"text/plain; charset=ISO-8859-1", "caf\xe9", "café"},
		{`text/plain; charset="Shift_JIS"`, "\x93\xfa\x96\x7b", "日本"},
		{"text/plain", "\xff\xfe\xe9\x00", "é"},
		{"application/json", "\uFEFF\"é\"", `"é"`},
		{"text/html", "<meta charset=koi8-r>\xc4\xc1", "<meta charset=koi8-r>да"},
		{"text/html", padding + "é", padding + "é"},
		{"text/plain", "<meta charset=koi8-r>é", "<meta charset=koi8-r>é"},
		{"text/plain; charset=unheard-of", "é\xff", "é\uFFFD"},
	} {
		if got := decode([]byte(c[1]), c[0]); got != c[2] {
			t.Errorf("%s %.30q: %.30q", c[0], c[1], got)
		}
	}
}
