package web

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/runner"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/runs"
)

type opView struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"input_schema"`
	Background  bool            `json:"background_only"`
	Durable     bool            `json:"durable"`
	Schedules   []scheduleView  `json:"schedules"`
}

type scheduleView struct {
	Schedule string    `json:"schedule"`
	Member   string    `json:"member"`
	NextSlot time.Time `json:"next_slot,omitzero"`
}

// describeApp gives the app as the host has it now, with the faults of any file that it is doing without.
func (a *Admin) describeApp() (any, error) {
	state := a.Workspace.Last()
	m, ops := state.Manifest, []opView{}
	slots, err := runs.NextSlots(a.Jobs.DB.Direct())
	for _, name := range slices.Sorted(maps.Keys(m.Ops)) {
		op := m.Ops[name]
		view := opView{name, op.Description, op.Input.Source(), op.BackgroundOnly || op.Durable, op.Durable, []scheduleView{}}
		for _, key := range slices.Sorted(maps.Keys(m.Schedules)) {
			if s := m.Schedules[key]; s.Op == name {
				if view.Schedules = append(view.Schedules, scheduleView{Schedule: s.Text, Member: s.Member}); slots[key] > 0 {
					view.Schedules[len(view.Schedules)-1].NextSlot = time.UnixMilli(slots[key]).UTC()
				}
			}
		}
		ops = append(ops, view)
	}
	problems := slices.Concat(state.SettingsProblems, state.ManifestProblems)
	if state.Program.Err != nil {
		problems = append(problems, state.Program.Err.Problems...)
	}
	if state.Release.Behind != "" {
		problems = append(problems, plugin.Problem{Text: state.Release.Behind})
	}
	return map[string]any{
		"release": state.Release.Number, "database": a.Jobs.DB.String(),
		"name": m.Name, "language": m.Language, "ops": ops, "problems": orEmpty(problems),
		"scopes": orEmpty(m.Scopes), "collections": orEmpty(m.Collections),
		"channels": orEmpty(slices.Sorted(maps.Keys(m.Channels))), "secrets": orEmpty(slices.Sorted(maps.Keys(m.Secrets))),
	}, err
}

// orEmpty keeps a list from being null in JSON.
func orEmpty[T any](list []T) []T { return append([]T{}, list...) }

func (a *Admin) showApp(w http.ResponseWriter, _ *http.Request) error {
	description, err := a.describeApp()
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, description)
}

// call is the door for the console, which is of another origin and may lack the door's token.
func (a *Admin) call(w http.ResponseWriter, r *http.Request) error {
	return a.withObject(w, r, []string{"op", "input", "member"}, func(body jsonobject.Object) error {
		op, opErr := body.String("op")
		member, memberErr := body.String("member")
		if err := cmp.Or(opErr, memberErr); err != nil {
			return err
		}
		run := a.Runner.Invoke(r.Context(), a.Workspace.Current(), runner.Request{Op: op, Member: cmp.Or(member, runner.DefaultMember), Input: body.Value("input"), Detached: true})
		if run.ID == "" {
			return run.Err
		}
		return writeJSON(w, http.StatusOK, map[string]any{
			"id": run.ID, "status": run.Status, "result": json.RawMessage(run.Result), "error": run.Err, "logs": run.Logs, "duration_ms": run.Duration.Seconds() * 1000,
		})
	})
}
