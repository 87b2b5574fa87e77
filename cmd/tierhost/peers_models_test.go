package main

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tierhost/tierhost/internal/modeltest"
)

const gif = "GIF89a\x01\x00\x01\x00\x00\x00\x00;"

// newModelSite makes an app whose model "m" is of an API at a URL.
func newModelSite(t *testing.T, api, address, id string) *site {
	s := newSite(t, t.TempDir())
	operators := `"o": {"model": "m", "instructions": "Be brief.", "tools": ["op:find"],
		"output_schema": {"type": "object", "required": ["n"], "properties": {"n": {"type": "integer", "maximum": 5}}}}`
	if strings.Contains(api, "image") {
		operators = ""
	}
	s.write("terminus.json", fmt.Sprintf(`{"capabilities": {"egress": {"connections": {"c": {"url": %q, "auth": {"type": "bearer", "secret": "KEY"}}}},
		"server": {"entrypoint": "server/main.js", "blobs": {}, "operators": {%s},
		"models": {"m": {"connection": "c", "api": %q, "model": %q, "max_output_tokens": 50}},
		"ops": {"operate": {"durable": true, "budget": {"tokens": 100000}}, "find": {"read_only": true, "description": "Finds it."}, "generate": {}, "draw": {},
			"whoami": {"tool": true, "output_schema": {"type": "object", "required": ["member"]}}, "shout": {"tool": true, "input_schema": {"type": "string"}}}}}}`,
		address, operators, api, id))
	s.write("server/main.js", fmt.Sprintf(`
		exports.operate = (input, ctx) => ctx.operators.run("o", "Hi");
		exports.find = () => 1;
		exports.generate = ({ show, ...options }, ctx) => ctx.models.generate("m", { ...options, images: show && [ctx.blobs.put(Buffer.from(%q, "base64")).id] });
		exports.draw = (input, ctx) => ctx.models.image("m", { prompt: "A cat", size: "256x512" }).content_type;
		exports.whoami = (input, ctx) => ({ member: ctx.user_id });
		exports.shout = (text) => text.toUpperCase();`, base64.StdEncoding.EncodeToString([]byte(gif))))
	parsed, err := url.Parse(address)
	check(t, err)
	s.write("plugin.toml", fmt.Sprintf("fetch.allow = [%q]\nlimits.sync_op_timeout_ms = 60000", parsed.Host))
	s.setSecret("KEY", vendorKey)
	return s.start()
}

// withPeers runs a program in a folder that has the installed packages, and the scripts of testdata/peers.
func (s *site) withPeers(program string, args ...string) string {
	s.Helper()
	for _, name := range []string{"vendors.mjs", "mcp.mjs"} {
		s.write(name, readDoc(s.T, "cmd/tierhost/testdata/peers/"+name))
	}
	_ = os.Symlink(peers(s.T, "node_modules"), s.app+"/node_modules") // It may be there already.
	command := exec.Command(program, args...)
	command.Dir = s.app
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.temp} // The SDKs must find no key or address of the user's.
	output, err := command.CombinedOutput()
	if err != nil {
		s.Fatalf("%v: %v\n%s", command, err, output)
	}
	return string(output)
}

func (s *site) expectSameRequests(ours, theirs []modeltest.Request) {
	s.Helper()
	if len(ours) != len(theirs) {
		s.Fatalf("the host made %d requests, and the SDK %d", len(ours), len(theirs))
	}
	summary := func(r modeltest.Request) []any {
		var body any
		check(s.T, json.Unmarshal([]byte(r.Body), &body))
		path, _ := url.PathUnescape(r.Path)
		return []any{path, r.Header["Authorization"], r.Header["X-Api-Key"], r.Header["Anthropic-Version"], r.Header["Content-Type"], r.Header["Accept"], body}
	}
	for i := range ours {
		if got, want := summary(ours[i]), summary(theirs[i]); !reflect.DeepEqual(got, want) {
			s.Errorf("request %d is\n%v\nand the SDK's is\n%v", i, got, want)
		}
	}
}

// The SDKs read the stand-in's answers, make the same requests as the host, and have types that the host's requests fit.
func TestPeersModelSDKs(t *testing.T) {
	types := map[string][2]string{
		"anthropic-messages": {"@anthropic-ai/sdk", "MessageCreateParamsStreaming"},
		"openai-responses":   {"openai", "Responses.ResponseCreateParamsStreaming"},
		"openai-chat":        {"openai", "ChatCompletionCreateParamsStreaming"},
	}
	for _, api := range modeltest.TextAPIs {
		t.Run(api, func(t *testing.T) {
			t.Parallel()
			tsc, vendor := peers(t, "node_modules/.bin/tsc"), new(modeltest.Service)
			server := httptest.NewServer(vendor)
			defer server.Close()
			turns := []modeltest.Turn{{Thinking: "Let me see.", Text: "Looking.", Calls: []modeltest.Call{{Name: "find", Arguments: `{"what":"it"}`}}}, {Text: `{"n":1}`}}
			s := newModelSite(t, api, server.URL, "m")
			vendor.Will(turns...)
			id := s.startRun("operate", nil)
			s.expect(s.awaitRun(id).Status, "completed")
			run, err := s.client().Run(t.Context(), id)
			check(t, err)
			ours, system := vendor.Requests(), "Be brief."
			var chat struct{ Messages []struct{ Content string } }
			if api == "openai-chat" && json.Unmarshal([]byte(ours[0].Body), &chat) == nil {
				system = chat.Messages[0].Content // It asks for the schema in words.
			}

			vendor.Will(turns...)
			s.expect(s.withPeers("node", "vendors.mjs", api, server.URL, system, run.ModelCalls[1].Messages[0].Text), `["{\"n\":1}",100,20]`)
			s.expectSameRequests(ours, vendor.Requests())

			vendor.Will(turns[1])
			s.expect(s.call("generate", `{"show": true, "messages": [{"role": "user", "content": "A"}, {"role": "assistant", "content": "B"}], "prompt": "C",
				"output_schema": {"type": "object", "properties": {"n": {"type": "integer"}}}}`), "200 ")
			source := fmt.Sprintf("import SDK from %q;\n", types[api][0])
			for _, request := range append(ours, vendor.Requests()...) {
				source += fmt.Sprintf("(%s) satisfies SDK.%s;\n", request.Body, types[api][1])
			}
			s.write("requests.mts", source)
			s.withPeers(tsc, "--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022", "requests.mts")
		})
	}
}

func TestPeersImageSDKs(t *testing.T) {
	t.Parallel()
	peers(t, "")
	vendor, encoded := new(modeltest.Service), base64.StdEncoding.EncodeToString([]byte(gif))
	server := httptest.NewServer(vendor)
	defer server.Close()
	for _, c := range []struct{ api, path, id, answer string }{
		{"openai-images", "/v1", "m", `{"created": 1, "data": [{"b64_json": %q}]}`},
		{"workers-ai-image", "/accounts/a", "@cf/lab/m", `{"success": true, "errors": [], "result": {"image": %q}}`},
	} {
		s, answer := newModelSite(t, c.api, server.URL+c.path, c.id), modeltest.Answer(200, fmt.Sprintf(c.answer, encoded))
		vendor.Will(answer, answer)
		s.expect(s.call("draw", "null"), `200 {"result":"image/gif"}`)
		s.expect(s.withPeers("node", "vendors.mjs", c.api, server.URL), `"`+encoded)
		s.expectSameRequests(vendor.Requests()[:1], vendor.Requests()[1:])
	}
}

func TestPeersMCPClient(t *testing.T) {
	t.Parallel()
	peers(t, "")
	s := newModelSite(t, "openai-chat", "http://127.0.0.1:1", "m")
	s.expect(s.withPeers("node", "mcp.mjs", s.URL+"/_tierhost/mcp")+"end", "shout,whoami\nada\nHEY\nbad_request\nend")
}

// The model has random weights, so it calls no tool. Its server still reads a conversation that has calls.
func TestLlama(t *testing.T) {
	installed := os.Getenv("TIERHOST_TEST_LLAMA")
	if installed == "" {
		t.Skip("make llama runs it")
	}
	weights := filepath.Join(t.TempDir(), "tiny.gguf")
	if output, err := exec.Command(installed+"/bin/python", "testdata/peers/tiny_model.py", weights).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, cmp.Or(err, listener.Close()))
	address, port := "http://"+listener.Addr().String(), fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
	startUntil(t, exec.Command(installed+"/bin/llama-server", "--model", weights, "--host", "127.0.0.1", "--port", port, "--api-key", vendorKey,
		"--offline", "--chat-template", "chatml", "--threads", "1", "--seed", "1"), "server is listening")

	for _, api := range modeltest.TextAPIs {
		t.Run(api, func(t *testing.T) {
			s := newModelSite(t, api, address, "m")
			got := s.call("generate", `{"system": "Be brief.", "messages": [{"role": "user", "content": "A"}, {"role": "assistant", "content": "B"}], "prompt": "C"}`)
			s.expectWords(got, "200 ", `"stop_reason":"max_tokens"`, `"output_tokens":50}`)
			want := "was cut off" // Only its chat API enforces a schema.
			if api == "openai-chat" {
				want = `"output":{"a":"x"}`
			}
			s.expectWords(s.call("generate", `{"prompt": "C", "output_schema": {"type": "object", "required": ["a"], "properties": {"a": {"enum": ["x"]}}}}`), want)
			s.expectWords(s.call("generate", `{"prompt": "C", "show": true}`), "image input is not supported") // So it has found the image.
			s.expectWords(s.awaitRun(s.startRun("operate", nil)).Error.Message, "was cut off")

			vendor := new(modeltest.Service)
			server := httptest.NewServer(vendor)
			defer server.Close()
			vendor.Will(modeltest.Turn{Text: "Looking.", Calls: []modeltest.Call{{Name: "find", Arguments: "{}"}}})
			scripted := newModelSite(t, api, server.URL, "m")
			scripted.awaitRun(scripted.startRun("operate", nil))
			second := vendor.Requests()[1]
			s.expect(request("POST", address+second.Path, second.Body, "Authorization", "Bearer "+vendorKey), "200 ")
		})
	}
}
