package hostsdk_test

import (
	"bytes"
	"compress/gzip"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/records/backendtest"
)

func TestAWebhookGetsItsWholeRequest(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language string) {
		c := newConnected(t, language, "", `, "hook": {"triggers": [{"webhook": {"scheme": "github", "secret": "API_KEY"}}]}`, "")
		signed := func(body string) string {
			mac := hmac.New(sha256.New, []byte(apiKey))
			mac.Write([]byte(body))
			return fmt.Sprintf("X-Hub-Signature-256: sha256=%x", mac.Sum(nil))
		}
		var id string
		deliver := func(query, body string, headers ...string) string {
			t.Helper()
			id = c.decode(c.send("POST", c.door+"/hooks/hook"+query, body, append([]string{signed(body)}, headers...)...), 202).ID
			return string(c.reaches(id, "completed").Result)
		}
		c.expectWords(deliver("?a=1&b=2&b=3&key="+url.QueryEscape(apiKey), `{ "n": 1 }`, "Content-Type: application/vnd.api+json", "X-GitHub-Event: issues",
			"Authorization: Basic abc", "Cookie: a=b", "X-Gitlab-Token: "+apiKey),
			`"input":{"n":1}`, fmt.Sprintf(`"body":"%x"`, `{ "n": 1 }`), `"method":"POST"`, `"x-github-event":"issues"`,
			`"query":{"a":"1","b":["2","3"],"key":"[masked:API_KEY]"}`, `"x-gitlab-token":"[masked:API_KEY]"`, "!authorization", "!cookie")
		c.expectWords(deliver("", "a=%C3%A9;+x&b=1&b=2", formType), `"input":{"a":"é; x","b":["1","2"]}`)
		c.expectWords(deliver("", "--b\r\nContent-Disposition: form-data; name=to\r\n\r\nme\r\n--b--", "Content-Type: multipart/form-data; boundary=b"), `"input":{"to":"me"}`)
		var zipped bytes.Buffer
		writer := gzip.NewWriter(&zipped)
		fmt.Fprint(writer, "\xff<a/>")
		writer.Close()
		c.expectWords(deliver("", zipped.String(), "Content-Type: text/xml", "Content-Encoding: gzip", signed("\xff<a/>")), `"input":{}`, `"body":"ff3c612f3e"`)

		replayed, err := hostsdk.Replay(t.Context(), c.options, json.RawMessage(c.api("GET", "/runs/"+id, "").body))
		c.expectEqual(fmt.Sprint(err, replayed.Difference), "<nil>")

		c.expectEqual(c.send("POST", c.door+"/hooks/hook", "a=%zz", signed("a=%zz"), formType).status, 400)
		c.expectEqual(c.send("POST", c.door+"/hooks/hook", "{}", signed("{}"), "X-GitHub-Event: ping").status, 200)
		c.expectEqual(c.send("POST", c.door+"/hooks/hook", "{}", "X-GitHub-Event: ping").status, 401)
		c.expectEqual(len(c.list("op=hook")), 4)
		c.expectWords(string(c.reaches(c.start("hook", "{}"), "completed").Result), `"request":null`)
	})
}

func TestASyncWebhookAnswersWithItsResult(t *testing.T) {
	t.Parallel()
	c := newConnected(t, "python", "", `, "hook": {"triggers": [{"webhook": {"scheme": "standard", "respond": "sync"}}]}`, "")
	// A busy machine may take too long for one delivery, and the sender's next one then finds the run finished.
	deliver := func(body string) (got answer) {
		c.await("an answer", func() bool {
			got = c.send("POST", c.door+"/hooks/hook", body, "Webhook-Id: "+body)
			return got.status != 202
		})
		return got
	}
	got := deliver(`{"n": 1}`)
	c.expectWords(fmt.Sprint(got.status, got.body, got.header.Get("X-Tierhost-Run")), `200{"cause"`, `"input":{"n":1}`, "run_")
	got = deliver(`{"quiet": true}`)
	c.expectEqual(fmt.Sprint(got.status, got.body), "200")
	got = deliver(`{"fail": true}`)
	c.expectWords(fmt.Sprint(got.status, got.body), "502", "tierhost runs show", "!a private detail")

	id := c.decode(c.send("POST", c.door+"/hooks/hook", `{"meet": true}`), 202).ID
	close(<-c.meetings)
	c.reaches(id, "completed")
	c.expectEqual(len(c.list("op=hook")), 4)
}

const (
	pollEgress = `"connections": {` + connections + `}, "templates": [{"name": "list", "connection": "api", "url": "/items?kind={kind}"}]`
	pollOp     = `, "hook": {"input_schema": {"properties": {"bad": false}}, "triggers": [{"member": "ada",
		"poll": {"template": "list", "params": {"kind": "open"}, "every": "1h", "items": "/a~1b", "id": "/key/id"}}]}`
)

// poll has the service give one answer, and waits until the host has dealt with it. The poll after that is refused,
// which shows that this one has ended.
func (c *connected) poll(list http.HandlerFunc, problem string) {
	c.Helper()
	for _, step := range []struct {
		answer  http.HandlerFunc
		problem string
	}{{list, problem}, {status(418), "answered 418"}} {
		c.will(step.answer)
		c.advance(time.Hour)
		c.await("a poll to end with "+step.problem, func() bool {
			app, err := c.host.Client().App(c.Context())
			c.check(err)
			polls := app.Ops[1].Polls
			return len(polls) == 1 && strings.Contains(polls[0].Problem, step.problem) && (step.problem != "" || polls[0].Problem == "")
		})
	}
}

// listing takes whole items, or just their ids.
func listing(items ...string) http.HandlerFunc {
	for i, item := range items {
		if !strings.HasPrefix(item, "{") {
			items[i] = `{"key": {"id": ` + item + `}}`
		}
	}
	return chunks(`{"a/b": [` + strings.Join(items, ",") + `]}`)
}

func (c *connected) polledItems() (items []string) {
	for _, run := range c.list("op=hook") {
		var result struct{ Cause struct{ Kind, Item string } }
		c.check(json.Unmarshal(c.reaches(run.ID, "completed").Result, &result))
		items = append(items, result.Cause.Kind+" "+result.Cause.Item)
	}
	slices.Sort(items)
	return items
}

func newPolled(t *testing.T, c *connected) *connected {
	c.will(status(503))
	c.declareEgress("python", pollEgress, pollOp)
	c.awaitLog("a poll has failed")
	r, _ := c.last()
	if r.RequestURI != "/v1/items?kind=open" || r.Header.Get("Authorization") != "Bearer "+apiKey {
		t.Errorf("it polls %s with %s", r.RequestURI, r.Header)
	}
	return c
}

func TestAPollStartsOneRunForEachNewItem(t *testing.T) {
	t.Parallel()
	c := newPolled(t, newConnected(t, "python", "", "", ""))
	c.poll(chunks(`{"items": []}`), `no list at "/a~1b"`)
	c.poll(chunks(`<html>`), "is not JSON")
	c.poll(listing("1", `"two"`), "")
	c.expectEqual(len(c.polledItems()), 0)
	c.poll(listing("98765432109876543210", "1", "3", "3"), "")
	c.check(c.host.Close(t.Context()))
	c.open()
	c.poll(listing(`"two"`, `{"key": {"id": 9}, "bad": true}`, "4"), "the item 9")
	c.poll(listing("null", "5", "9"), "item 1 has no string or number")
	c.expectEqual(fmt.Sprint(c.polledItems()), "[poll 3 poll 4 poll 5 poll 9 poll 98765432109876543210]")
	c.expectWords(c.api("GET", "/runs?op=hook", "").body, `"member":"ada"`)
}

func TestHostsShareAPoll(t *testing.T) {
	t.Parallel()
	database := backendtest.StartPostgres(t).NewDatabase(t)
	c := newConnected(t, "python", "", "", "")
	c.check(c.host.Close(t.Context()))
	c.usePostgres(database)
	c.open()
	key, _ := json.Marshal(apiKey)
	c.decode(c.api("PUT", "/secrets/API_KEY", `{"value": `+string(key)+`}`), 200)
	options := newPolled(t, c).options
	options.DataDir = t.TempDir()
	second, err := hostsdk.Open(t.Context(), options)
	c.check(err)
	defer second.Close(t.Context())
	c.poll(listing("1"), "")
	c.poll(listing("1", "2"), "")
	c.expectSent(1)
	c.expectEqual(fmt.Sprint(c.polledItems()), "[poll 2]")
}

func TestCasesAndReplaysOfClients(t *testing.T) {
	eachLanguage(t, func(t *testing.T, language string) {
		c := newConnected(t, language, `"connections": {`+connections+`, "mine": {"url": "$URL/mine", "scope": "member", "auth": {"type": "bearer", "secret": "K"}}},
			"templates": [{"name": "sampled", "connection": "api", "url": "/", "sample": {"body": "the sample"}}]`, `, "hook": {"triggers": [{"webhook": {}}]}`, "")
		c.will(chunks("a", apiKey), status(204))
		id := c.start("flow", c.input(`{"method": "POST", "url": "$URL/keyed", "multipart": "x"}, {"url": "$URL/v1/query"}`, ""))
		c.expectRun(id, "completed", `["200 a[masked:API_KEY]","204 "]`, "")
		replayed, err := hostsdk.Replay(t.Context(), c.options, json.RawMessage(c.api("GET", "/runs/"+id, "").body))
		c.expectEqual(fmt.Sprint(err, replayed.Difference), "<nil>")

		call := func(orders, result string) string {
			return `"calls": [{"op": "plain", "input": ` + c.input(orders, "") + `, "result": ` + result + `}]`
		}
		const form = `{"method": "POST", "url": "$URL/v1?x=1", "body": "a%5Bb%5D=1&c=2", "headers": {"content-type": "application/x-www-form-urlencoded"}, "header": "etag"}`
		cases := [][2]string{
			{strings.Trim(string(replayed.Recorded), "{}\n"), ""},
			{`"egress": [{"method": "POST", "url": "$URL/v1", "body": {"a[b]": "1", "c": "$any"}, "response": {"status": 201, "headers": {"ETag": "e"}}}],` + call(form, `["201 e"]`), ""},
			{`"egress": [{"url": "$URL/v1", "body": {"a[b]": "2", "c": "2"}}],` + call(form, "null"), `/v1?x=1 with the body {"a[b]":"1","c":"2"}`},
			{call(`{"template": "sampled"}, {"connect": "mine"}`, `["the sample", {"connected": true, "url": null}]`), ""},
			{`"egress": [{"template": "sampled", "response": {"body": "its own"}}],` + call(`{"template": "sampled"}`, `["its own"]`), ""},
			{`"not_connected": ["mine", "api"],` + call(`{"connect": "mine"}, {"connect": "api"}`, `[{"connected": false, "url": "$any"}, {"connected": false, "url": "$any"}]`), ""},
			{`"egress": [{"template": "sampled", "params": {"a": 1}}],` + call(`{"template": "sampled"}`, "null"), `the template "sampled" with the params {}`},
			{`"calls": [{"op": "hook", "request": {"headers": {"Content-Type": "application/x-www-form-urlencoded"}, "body": "a=b"},
				"result": {"input": {"a": "b"}, "cause": "$any", "request": "$any"}}]`, ""},
			{`"not_connected": ["mien"],` + call("", "[]"), `no connection "mien"`},
			{`"calls": [{"op": "hook", "input": {}, "request": {"headers": {"X-Event": "a"}},
				"result": {"input": {}, "cause": "$any", "request": {"method": "POST", "headers": {"x-event": "a"}, "query": {}, "body": "7b7d"}}}]`, ""},
		}
		for i, one := range cases {
			c.write(files{fmt.Sprintf("tests/%02d.json", i): c.at("{" + one[0] + "}")})
		}
		results, err := hostsdk.Test(t.Context(), c.options, hostsdk.TestOptions{})
		if err != nil || len(results) != 1+len(cases) {
			t.Fatal(results, err)
		}
		for i, one := range cases {
			if got := results[1+i].Failure; (got == "") != (one[1] == "") || !strings.Contains(got, one[1]) {
				t.Errorf("case %d gave %q; want %q", i, got, one[1])
			}
		}
		c.expectSent(2)
	})
}
