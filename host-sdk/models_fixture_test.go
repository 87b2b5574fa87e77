package hostsdk_test

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	hostsdk "github.com/tierhost/tierhost/host-sdk"
	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/internal/modeltest"
)

type turn = modeltest.Turn

// A modelled is the app in testdata/models, with a stand-in for its models' vendor.
type modelled struct {
	*outside
	vendor *modeltest.Service
}

func newModelled(t *testing.T, language, textAPI, settings string) *modelled {
	m := &modelled{outside: &outside{bench: newBench(t, language, flowOps)}, vendor: new(modeltest.Service)}
	m.service = httptest.NewServer(m.outside)
	t.Cleanup(m.service.Close)
	vendor := m.serve(m.vendor)
	fill := strings.NewReplacer("$LANGUAGE", language, "$ENTRY", entries[language], "$API", textAPI, "$VENDOR", vendor, "$URL", m.service.URL)
	for from, to := range map[string]string{"terminus.json": "", entries[language]: "server/"} {
		text, err := os.ReadFile("testdata/models/" + from)
		m.check(err)
		m.write(files{to + from: fill.Replace(string(text))})
	}
	m.write(files{"plugin.toml": fmt.Sprintf("fetch.allow = [%q, %q]\n%s", m.service.Listener.Addr(), strings.TrimPrefix(vendor, "http://"), settings)})
	m.open()
	m.check(m.host.Client().SetSecret(t.Context(), "API_KEY", api.SetSecretRequest{Value: apiKey}))
	t.Cleanup(m.expectNoLeak)
	return m
}

// eachAPI tries each text API in one language, and each language with at least one API.
func eachAPI(t *testing.T, test func(m *modelled, textAPI string)) {
	for i, textAPI := range modeltest.TextAPIs {
		t.Run(textAPI, func(t *testing.T) {
			t.Parallel()
			test(newModelled(t, []string{"node", "python"}[i%2], textAPI, "limits.tool_result_bytes = 300"), textAPI)
		})
	}
}

// asking is the input that has an op ask the text model, with more members.
func asking(options, more string) string {
	return `{"name": "smart", "options": {` + options + `}` + more + `}`
}

const hi = `"prompt": "Hi"`

func uses(pairs ...string) (t turn) {
	for i := 0; i < len(pairs); i += 2 {
		t.Calls = append(t.Calls, modeltest.Call{Name: pairs[i], Arguments: pairs[i+1]})
	}
	return t
}

// asked checks how many requests the vendor has had, and returns the body of the last without its escapes.
func (m *modelled) asked(count int) string {
	m.Helper()
	requests := m.vendor.Requests()
	if len(requests) != count {
		m.Fatalf("the vendor got %d requests, not %d", len(requests), count)
	}
	if count == 0 {
		return ""
	}
	return strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&", `\"`, `"`, `\n`, "\n").Replace(requests[count-1].Body)
}

func (m *modelled) expectUsage(id string, input, output int64) {
	m.Helper()
	if got := m.record(id).Usage; got != (api.Usage{InputTokens: input, OutputTokens: output}) {
		m.Errorf("the usage is %+v, not %d and %d", got, input, output)
	}
}

// decide answers the one approval that a run comes to wait for, and returns it as JSON.
func (m *modelled) decide(decision string) string {
	m.Helper()
	var list api.ApprovalList
	m.await("an approval", func() bool {
		list, _ = m.host.Client().Approvals(m.Context())
		return len(list.Approvals) > 0
	})
	m.check(m.host.Client().AnswerApproval(m.Context(), list.Approvals[0].ID, api.AnswerRequest{Decision: decision}))
	text, _ := json.Marshal(list.Approvals)
	return string(text)
}

func (m *modelled) expectReplay(id string) {
	m.Helper()
	if replay, err := hostsdk.Replay(m.Context(), m.options, []byte(m.api("GET", "/runs/"+id, "").body)); err != nil || replay.Difference != "" {
		m.Errorf("got %q, %v", replay.Difference, err)
	}
}
