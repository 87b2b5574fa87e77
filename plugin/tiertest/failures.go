package tiertest

import (
	"context"
	"strings"
	"testing"

	"github.com/tierhost/tierhost/plugin"
)

// fails makes a case in which an op fails, and harms no later call.
func fails(op, input string, words ...string) func(*testing.T, *session) {
	return func(t *testing.T, s *session) {
		_, err := s.call(t.Context(), &host{}, op, input)
		expectError(t, err, plugin.CodeUpstreamFailed, words...)
		if strings.Contains(err.Error(), s.config.ScratchDir) {
			t.Errorf("the error names a scratch path:\n%v", err)
		}
		s.expect(t, "echo", `1`, `1`)
	}
}

// isCancelled makes a case in which an endless op is stopped once it has printed enough.
func isCancelled(op string, enough func(logs string) bool) func(*testing.T, *session) {
	return func(t *testing.T, s *session) {
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		_, err := s.call(ctx, &host{onLog: func(logs string) {
			if enough(logs) {
				cancel(plugin.Errorf(plugin.CodeDeadlineExceeded, "enough"))
			}
		}}, op, `null`)
		expectError(t, err, plugin.CodeDeadlineExceeded, "enough")
		s.expect(t, "echo", `1`, `1`)
	}
}

var failureCases = map[string]func(*testing.T, *session){
	"an op throws":                 fails("throw", `"on purpose"`, "on purpose", "server/"),
	"an op exits":                  fails("exit", `null`, "3"),
	"an op exhausts its memory":    fails("hog", `null`, "out of memory", "memory_mb"),
	"an op returns no JSON":        fails("not_json", `null`, "JSON"),
	"an op is not exported":        fails("absent", `null`, "absent"),
	"an op writes garbage":         fails("garbage", `"\u0001\u0002"`, "garbage"),
	"an op writes a garbage frame": fails("garbage", `"error {\n"`, "garbage"),
	"an op spins":                  isCancelled("spin", func(logs string) bool { return logs == "spinning\n" }),
	"an op floods its output":      isCancelled("flood", func(logs string) bool { return len(logs) > 1<<20 }),

	"a message is too long": func(t *testing.T, s *session) {
		input := []byte(`"` + strings.Repeat("x", 100_000) + `"`)
		call := plugin.Call{ProgramID: programID, Kind: plugin.KindOp, Op: "echo", Input: input, MaxMessageBytes: 1000}
		_, err := s.run(t.Context(), &host{}, call)
		expectError(t, err, plugin.CodePayloadTooLarge)
		call.Op = "get"
		if got, err := s.run(t.Context(), &host{}, call); err != nil || !strings.HasPrefix(got, `["payload_too_large",413,`) {
			t.Errorf("a long host call gave %.200s, %v", got, err)
		}
	},
	"a program does not parse": func(t *testing.T, s *session) {
		files := []plugin.File{{Path: s.Entry, Data: []byte(s.Broken)}}
		_, err := s.tier.Load(t.Context(), plugin.Program{ID: "broken", Entry: s.Entry, Files: files})
		if err == nil {
			// A language that cannot be compiled without being run finds out at the call.
			defer func() { check(t, s.tier.Unload(t.Context(), "broken")) }()
			_, err = s.run(t.Context(), &host{}, plugin.Call{ProgramID: "broken", Kind: plugin.KindOp, Op: "echo"})
		}
		expectError(t, err, plugin.CodeUpstreamFailed, "server/"+s.Entry+":2")
	},
}
