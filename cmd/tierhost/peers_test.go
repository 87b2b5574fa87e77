package main

import (
	"bufio"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const vendorKey = "sk_test_0123456789"

// peers returns a path in the folder that `make peers` has filled.
func peers(t *testing.T, name string) string {
	dir := os.Getenv("TIERHOST_TEST_PEERS")
	if dir == "" {
		t.Skip("make peers runs it")
	}
	return filepath.Join(dir, name)
}

// startUntil starts a server, and returns the first match in what it prints.
func startUntil(t *testing.T, server *exec.Cmd, pattern string) string {
	output, err := server.StdoutPipe()
	check(t, err)
	server.Stderr = server.Stdout
	check(t, server.Start())
	t.Cleanup(func() { _ = server.Process.Kill(); _ = server.Wait() })
	printed := ""
	for lines := bufio.NewScanner(output); lines.Scan(); printed += lines.Text() + "\n" {
		if found := regexp.MustCompile(pattern).FindStringSubmatch(lines.Text()); found != nil {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return found[len(found)-1]
		}
	}
	t.Fatalf("%s ended after:\n%s", server, printed)
	return ""
}

// A vendor is a service behind TLS. It passes on to stripe-mock, which checks requests against Stripe's own
// specification, all that its mux does not answer.
type vendor struct {
	*http.ServeMux
	*httptest.Server
	stripe http.Handler
}

func newVendor(t *testing.T) *vendor {
	mock := exec.Command(peers(t, "env/bin/stripe-mock"), "-http-addr", "127.0.0.1:0", "-https-addr", "127.0.0.1:0")
	v := &vendor{ServeMux: http.NewServeMux()}
	v.stripe = httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: startUntil(t, mock, `HTTP at address: (\S+)`)})
	v.Handle("/", v.stripe)
	v.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header["Authorization"]; len(got) != 1 || got[0] != "Bearer "+vendorKey {
			t.Errorf("%s came with %q", r.URL, got)
		}
		v.ServeHTTP(w, r)
	}))
	t.Cleanup(v.Close)
	return v
}

// adopt gives a site the installed packages, and has its host trust the vendor.
func (v *vendor) adopt(s *site) {
	s.write("vendor.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: v.Certificate().Raw})))
	s.env = append(s.env, "SSL_CERT_FILE="+filepath.Join(s.app, "vendor.pem"))
	s.write("plugin.toml", fmt.Sprintf("fetch.allow = [%q]\ntiers.python.runtime = %q\nlimits.sync_op_timeout_ms = 60000",
		v.Listener.Addr(), peers(s.T, "env/bin/python3")))
	check(s.T, os.Symlink(peers(s.T, "node_modules"), filepath.Join(s.app, "node_modules")))
}

func (v *vendor) newSite(t *testing.T, language, entry string) *site {
	s := newSite(t, t.TempDir())
	s.write("server/"+entry, readDoc(t, "cmd/tierhost/testdata/peers/"+entry))
	s.write("terminus.json", fmt.Sprintf(`{"capabilities": {"server": {"language": %q, "entrypoint": "server/%s", "ops": {"op": {}, "pay": {"durable": true}}},
		"egress": {"connections": {"vendor": {"url": %q, "auth": {"type": "bearer", "secret": "KEY"}, "idempotency_header": "Idempotency-Key"}}}}}`,
		language, entry, v.URL))
	v.adopt(s)
	s.setSecret("KEY", vendorKey)
	return s.start()
}

func events(lines ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, line := range lines {
			if kind := regexp.MustCompile(`^{"type": "(\w+)"`).FindStringSubmatch(line); kind != nil {
				fmt.Fprintf(w, "event: %s\n", kind[1])
			}
			fmt.Fprintf(w, "data: %s\n\n", line)
			w.(http.Flusher).Flush()
		}
	}
}

func TestPeersClients(t *testing.T) {
	t.Parallel()
	v := newVendor(t)
	v.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.(http.Flusher).Flush()
		_, _ = w.Write(body)
	})
	v.HandleFunc("POST /v1/files", func(w http.ResponseWriter, r *http.Request) {
		file, _, err := r.FormFile("file")
		check(t, err)
		content, _ := io.ReadAll(file)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id": %q}`, content)
	})
	v.HandleFunc("GET /repos/a/b/issues", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Query().Has("page") {
			fmt.Fprint(w, `[{"title": "there"}]`)
			return
		}
		w.Header().Set("Link", "<"+v.URL+`/repos/a/b/issues?page=2>; rel="next"`)
		fmt.Fprint(w, `[{"title": "Hi"}]`)
	})
	v.Handle("POST /v1/chat/completions", events(`{"choices": [{"delta": {"content": "Hi"}}]}`, `{"choices": [{"delta": {"content": " there"}}]}`, "[DONE]"))
	v.Handle("POST /v1/messages", events(`{"type": "message_start", "message": {"role": "assistant", "content": [], "usage": {}}}`,
		`{"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "Hi"}}`,
		`{"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": " there"}}`,
		`{"type": "content_block_stop", "index": 0}`, `{"type": "message_stop"}`))

	for _, tier := range []struct{ language, entry, clients string }{
		{"node", "main.mjs", "anthropic openai upload octokit axios got nodeFetch stripe"},
		{"python", "main.py", "urllib requests httpx asyncHttpx aiohttp stripe"},
	} {
		s := v.newSite(t, tier.language, tier.entry)
		for client := range strings.FieldsSeq(tier.clients) {
			call := func(url string) string {
				return client + " " + s.call("op", fmt.Sprintf(`{"client": %q, "url": %q}`, client, url))
			}
			s.expect(call(v.URL), client+` 200 {"result":"Hi there"}`)
			if client != "octokit" { // It would retry for 14 seconds.
				s.expectWords(call("https://other.test"), "502", "no connection covers https://other.test", "capabilities.egress.connections")
			}
		}
	}
}

func TestPeersAKilledHostRepeatsNoWriteOfAnSDK(t *testing.T) {
	t.Parallel()
	v, paused := newVendor(t), make(chan struct{}, 3)
	pause := func(_ http.ResponseWriter, r *http.Request) {
		paused <- struct{}{}
		<-r.Context().Done()
	}
	var mu sync.Mutex
	keys := map[string][]string{}
	v.HandleFunc("/paused", pause)
	v.HandleFunc("POST /v1/customers", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		name := strings.TrimPrefix(string(body), "name=")
		mu.Lock()
		keys[name] = append(keys[name], r.Header.Get("Idempotency-Key"))
		isFirst := len(keys[name]) == 1
		mu.Unlock()
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		if name == "sent" && isFirst {
			pause(w, r)
		} else {
			v.stripe.ServeHTTP(w, r)
		}
	})
	s, ids := v.newSite(t, "node", "main.mjs"), map[string]string{}
	for _, where := range []string{"before", "sent", "after"} {
		ids[where] = s.startRun("pay", map[string]string{"url": v.URL, "pause": where})
		<-paused
	}
	check(t, s.dev.Process.Kill())
	_ = s.dev.Wait()
	s.start()
	for where, id := range ids {
		run := s.awaitRun(id)
		s.expect(run.Status+" "+run.Steps[0].Result, "completed "+where)
	}
	mu.Lock()
	defer mu.Unlock()
	if sent := keys["sent"]; len(keys["before"]) != 1 || len(keys["after"]) != 1 || len(sent) != 2 || sent[0] != sent[1] || !strings.HasPrefix(sent[0], ids["sent"]) {
		t.Errorf("the keys were %q", keys)
	}
}

func TestPeersOrders(t *testing.T) {
	t.Parallel()
	v := newVendor(t)
	for language, edit := range map[string][3]string{
		"node":   {"main.js", `maxNetworkRetries: 0`, `host: "127.0.0.1", port: ` + v.URL[strings.LastIndex(v.URL, ":")+1:]},
		"python": {"main.py", `max_network_retries=0`, `base_addresses={"api": "` + v.URL + `"}`},
	} {
		s, example := newSite(t, t.TempDir()), "examples/orders/"+language+"/"
		check(t, os.CopyFS(s.app+"/tests", os.DirFS("../../"+example+"tests")))
		s.write("terminus.json", readDoc(t, example+"terminus.json"))
		source := readDoc(t, example+"server/"+edit[0])
		s.write("server/"+edit[0], source)
		v.adopt(s)
		s.expect(s.exits(0, "test"), `{"failed":0,"passed":4,`)

		s.write("terminus.json", strings.Replace(readDoc(t, example+"terminus.json"), "https://api.stripe.com", v.URL, 1))
		s.write("server/"+edit[0], strings.Replace(source, edit[1], edit[1]+", "+edit[2], 1))
		s.start().setSecret("STRIPE_KEY", vendorKey)
		s.setSecret("STRIPE_HOOK_SECRET", "whsec_example")
		order := func(quantity int, within string) string {
			return s.startRun("order", map[string]any{"item": "tea", "quantity": quantity, "pay_within": within})
		}

		paid := order(3, "1h")
		event := `{"id": "evt_1", "type": "payment_intent.succeeded", "data": {"object": {"metadata": {"order": "` + paid + `"}}}}`
		sign := exec.Command("node", "-p", `require("stripe").webhooks.generateTestHeaderString({payload: process.argv[1], secret: "whsec_example", timestamp: +process.argv[2]})`,
			event, strconv.FormatInt(time.Now().Unix(), 10))
		sign.Dir = s.app
		signature, err := sign.Output()
		check(t, err)
		s.expect(request("POST", s.URL+"/hooks/payment", event, "Stripe-Signature", strings.TrimSpace(string(signature))), "202 ")
		s.expect(s.awaitRun(paid).Status, "completed")

		unpaid := order(4, "10ms")
		s.expectWords(s.awaitRun(unpaid).Error.Message, "not paid within")
		if shown := s.admin("GET", runPath(unpaid)); !regexp.MustCompile(`"writes":.*/cancel".*"state":"applied"`).MatchString(shown) {
			t.Errorf("the payment was not taken back: %s", shown)
		}
		s.expectWords(s.awaitRun(order(8, "1h")).Error.Message, "there are not 8")
		s.expect(s.call("stock", `{"item": "tea"}`), `200 {"result":7}`)
		stop(s.dev)
		s.expectWords(s.exits(0, "call", "digest", "--background"), `"result":{"orders":1,"units":3},"status":"completed"`)
	}
}
