package app

import (
	"strings"
	"testing"
)

const withModels = `{"capabilities": {"egress": {"connections": {"ai": {"url": "https://api.openai.com/v1"}}, "templates": [{"name": "a.b", "url": "https://example.com/{id}"}]},
  "server": {"entrypoint": "server/main.js", "blobs": {},
    "models": {"smart": {"connection": "ai", "api": "openai-chat", "model": "m", "max_output_tokens": 9, "max_tokens_field": "max_tokens", "options": {"seed": 1}},
      "painter": {"connection": "ai", "api": "workers-ai-image", "model": "@cf/a/b"}},
    "operators": {"clerk": {"model": "smart", "instructions": "Go.", "max_turns": 2, "tools": ["template:a.b", "op:find"], "input_schema": {}, "output_schema": {}}},
    "ops": {"find": {"read_only": true, "tool": true}, "a_b": {"durable": true, "budget": {"tokens": 5, "output_tokens": 5}}}}}}`

func TestMistakesInModels(t *testing.T) {
	for _, c := range [][3]string{
		{"", "", ""},
		{`"connection": "ai"`, `"connection": "al"`, `terminus.json:3: there is no connection "al"`},
		{`"openai-chat"`, `"openai_chat"`, `terminus.json:3: capabilities.server.models.smart.api cannot be "openai_chat"; did you mean "openai-chat"?`},
		{`"api": "openai-chat", `, "", "terminus.json:3: capabilities.server.models.smart.api is missing"},
		{`"openai-chat"`, `"openai-responses"`, "terminus.json:3: with its api and options, the model takes no limit under 16 tokens"},
		{`"seed": 1`, `"thinking": {"budget_tokens": 1024}`, "terminus.json:3: with its api and options, the model takes no limit under 1025 tokens"},
		{`"max_output_tokens"`, `"max_tokens"`, "terminus.json:3: capabilities.server.models.smart.max_tokens would bound nothing; call it max_output_tokens"},
		{`"seed"`, `"max_tokens"`, `terminus.json:3: the host sets "max_tokens" itself`},
		{`@cf/a/b`, `../../tokens`, "terminus.json:4: capabilities.server.models.painter.model cannot be"},
		{`"blobs": {},`, "", `terminus.json:4: the model "painter" has nowhere to put its images`},
		{`"model": "smart"`, `"model": "smarts"`, `terminus.json:5: there is no model "smarts"; did you mean "smart"?`},
		{`"model": "smart"`, `"model": "painter"`, `terminus.json:5: the model "painter" makes images`},
		{`"op:find"`, `"find"`, `terminus.json:5: "find" names no op:NAME or template:NAME; `},
		{`"op:find"`, `"op:a_b"`, `terminus.json:5: the model would know two tools as "a_b"`},
		{`"Go."`, `5`, "terminus.json:5: capabilities.server.operators.clerk.instructions has the wrong type"},
		{`{"tokens": 5, "output_tokens": 5}`, `5000`, "terminus.json:6: capabilities.server.ops.a_b.budget has the wrong type"},
		{`{"tokens": 5, "output_tokens": 5}`, `{"token": 5}`, "terminus.json:6: capabilities.server.ops.a_b.budget bounds nothing"},
	} {
		_, problems, warnings := parseManifest([]byte(strings.Replace(withModels, c[0], c[1], 1)))
		found := append(problems, warnings...)
		if c[2] == "" && len(found) > 0 || c[2] != "" && (len(found) == 0 || len(problems) > 1 || !strings.HasPrefix(found[0].String(), c[2])) {
			t.Errorf("with %.40s: %q; want %s", c[1], found, c[2])
		}
	}
}

func TestTheLimitOfAChatHasTheNameThatItsServerKnows(t *testing.T) {
	for address, want := range map[string]string{
		"api.openai.com": "max_completion_tokens", "mine.openai.azure.com": "max_completion_tokens", "notopenai.com": "max_tokens",
	} {
		m, _, _ := parseManifest([]byte(strings.NewReplacer("api.openai.com", address, `"max_tokens_field": "max_tokens",`, "").Replace(withModels)))
		if got := m.Models["smart"].MaxTokensField; got != want {
			t.Errorf("%s gets %s", address, got)
		}
	}
}
