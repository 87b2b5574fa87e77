package hostsdk_test

import (
	"testing"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
)

// `make peers` tries the official client too.
func TestOpsAsMCPTools(t *testing.T) {
	t.Parallel()
	m := newModelled(t, "node", "openai-chat", "limits.body_bytes = 1000")
	url := m.serve(m.host.Door(hostsdk.DoorOptions{})) + "/_tierhost/mcp"
	send := func(method, params string, headers ...string) answer {
		return m.send("POST", url, `{"jsonrpc": "2.0", "id": 1, "method": "`+method+`", "params": `+params+`}`,
			append(headers, "Accept: application/json, text/event-stream")...)
	}
	call := func(name, arguments string, headers ...string) string {
		return send("tools/call", `{"name": "`+name+`", "arguments": `+arguments+`}`, headers...).body
	}
	m.expectWords(send("initialize", `{"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}`).body,
		`"capabilities":{"tools":{}}`, `"name":"test"`)
	m.expectWords(send("tools/list", "{}").body, `"name":"lookup"`, "Finds a note.", `"readOnlyHint":true`, `"outputSchema":{`, "starts a background run",
		`{"$defs":{"text":{"type":"string"}},"properties":{"input":{"$ref":"#/$defs/text"}},"required":["input"],"type":"object"}`, "!sneaky")

	m.expectWords(call("lookup", `{"id": "a"}`, "X-Tierhost-Member: ada"), `"structuredContent":{"member":"ada","note":null}`, "!isError")
	m.expectWords(call("shout", `{"input": "hey"}`), `"text":"HEY"`, "!structuredContent")
	m.expectWords(call("save", `{"note": 1}`), `"text":"1"`)
	m.expectWords(call("lookup", `{"id": 5}`), `"isError":true`, "want string")
	m.expectWords(call("lookup", `{"id": "gone"}`), `"isError":true`, "no_such_note")
	m.expectWords(call("sneaky", "{}"), `"error":`, "unknown tool")
	m.expectWords(call("asks", `{"questions": [["Why?", {}]]}`), `"structuredContent":{"id":"run_`)
	m.question("Why?")

	t.Log("the door's rules")
	for _, name := range []string{"lookup", "asks"} {
		m.expectWords(call(name, `{"id": "a"}`, "X-Tierhost-Member: system"), `"isError":true`, "forbidden")
	}
	m.decode(send("tools/list", "{}", "Origin: https://example.com"), 403)
	m.decode(send("tools/list", "{}", "Host: example.com"), 403)
	m.decode(send("tools/list", `{"a": `+text(100_000)+`}`), 413)
	m.decode(m.send("GET", url, ""), 405)
	url = m.serve(m.host.Door(hostsdk.DoorOptions{Token: "a-token-for-the-door"})) + "/_tierhost/mcp"
	m.decode(send("tools/list", "{}"), 401)
	m.expectWords(send("tools/list", "{}", "Authorization: Bearer a-token-for-the-door", "Host: example.com").body, "lookup")
}
