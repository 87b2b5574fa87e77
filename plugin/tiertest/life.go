package tiertest

import (
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tierhost/tierhost/plugin"
)

var lifeCases = map[string]func(*testing.T, *session){
	"a probe answers with its input": func(t *testing.T, s *session) {
		for _, program := range []plugin.Program{{ID: "empty"}, {ID: "probed", Entry: s.Entry, Files: s.program.Files}} {
			must(s.tier.Load(t.Context(), program))(t)
			h := &host{}
			if got, err := s.run(t.Context(), h, plugin.Call{ProgramID: program.ID, Kind: plugin.KindProbe, Input: []byte(`"hi"`)}); err != nil || got != `"hi"` || h.logs() != "" {
				t.Errorf("probing %s gave %s, %v and the logs %q", program.ID, got, err, h.logs())
			}
			check(t, s.tier.Unload(t.Context(), program.ID))
			if _, err := s.run(t.Context(), h, plugin.Call{ProgramID: program.ID, Kind: plugin.KindProbe}); err == nil {
				t.Errorf("%s still runs after it was unloaded", program.ID)
			}
		}
	},
	"two programs run side by side": func(t *testing.T, s *session) {
		other := plugin.Program{ID: "other", Entry: s.Entry, Files: slices.Clone(s.program.Files)}
		other.Files[0].Data = []byte("edited")
		must(s.tier.Load(t.Context(), other))(t)
		defer func() { check(t, s.tier.Unload(t.Context(), other.ID)) }()
		for id, want := range map[string]string{other.ID: `"edited"`, programID: `"original"`} {
			if got, err := s.run(t.Context(), &host{}, plugin.Call{ProgramID: id, Kind: plugin.KindOp, Op: "fresh"}); err != nil || !strings.Contains(got, want) {
				t.Errorf("%s gave %s, %v; want %s in it", id, got, err, want)
			}
		}
	},
	"a tier that is stopped leaves nothing": func(t *testing.T, shared *session) {
		s := start(t, shared.Suite)
		s.expect(t, "echo", `1`, `1`)
		s.tier.Close()
		if err := syscall.Kill(-s.tier.PID(), 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("its process group is still there: %v", err)
		}
		if left := must(os.ReadDir(s.config.ScratchDir))(t); len(left) > 0 {
			t.Errorf("it left %v", left)
		}
	},
	"a call on a tier that dies is lost": func(t *testing.T, shared *session) {
		s := start(t, shared.Suite)
		_, err := s.call(t.Context(), &host{onLog: func(string) { _ = syscall.Kill(s.tier.PID(), syscall.SIGKILL) }}, "spin", `null`)
		if !errors.Is(err, plugin.ErrTierLost) {
			t.Errorf("got %v", err)
		}
		<-s.tier.Exited()
	},
}
