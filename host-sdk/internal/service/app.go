package service

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/shape"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/trigger"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/runs"
)

// App describes the app as the host has it now, including the errors in any file that it could not load.
func (s *Service) App() (api.App, error) {
	slots, err := runs.NextSlots(s.config.DB.Direct())
	if err != nil {
		return api.App{}, errcode.Add(err)
	}
	polls, err := runs.Polls(s.config.DB.Direct())
	if err != nil {
		return api.App{}, errcode.Add(err)
	}
	state := s.State()
	manifest := state.Manifest
	return api.App{
		Name:        s.config.Releases.AppName(),
		Env:         s.config.Workspace.Env,
		Language:    manifest.Language,
		Blobs:       manifest.Blobs != nil,
		Release:     state.Release.Number,
		Commit:      state.Release.Commit,
		Database:    s.config.DB.String(),
		Ops:         describeOps(manifest, slots, polls),
		Scopes:      orEmpty(manifest.Scopes),
		Collections: orEmpty(manifest.Collections),
		Channels:    sortedKeys(manifest.Channels),
		Secrets:     sortedKeys(manifest.Secrets),
		Problems:    orEmpty(slices.Concat(problemsOf(state), s.config.Tiers.ProgramProblems())),
	}, nil
}

// Label returns the app's name as it appears in addresses.
func (s *Service) Label() string {
	at := s.config.Workspace.Location
	return cmp.Or(at.Label, app.LabelIn(s.config.Releases.AppName(), at.Dir))
}

// Summary describes the app as one of a host's.
func (s *Service) Summary() api.AppSummary {
	summary := api.AppSummary{Name: s.Label(), State: api.AppOpen, Env: s.config.Workspace.Env}
	if release := s.State().Release; release.Number == 0 {
		summary.Problem = release.Behind
	}
	if failed := s.config.Tiers.Failed(); failed != "" {
		summary.Problem = fmt.Sprintf("its %s tier has failed; see `tierhost tiers list`", failed)
	}
	if summary.Problem != "" {
		summary.State = api.AppFailed
	}
	return summary
}

// describeOps takes the next slot of each schedule, in Unix milliseconds.
func describeOps(manifest *app.Manifest, slots map[string]int64, polls map[string]runs.Poll) []api.Op {
	schedules := map[string][]api.Schedule{}
	for _, key := range sortedKeys(manifest.Schedules) {
		declared := manifest.Schedules[key]
		schedule := api.Schedule{Schedule: declared.Text, Member: declared.Member}
		if slots[key] > 0 {
			schedule.NextSlot = time.UnixMilli(slots[key]).UTC()
		}
		schedules[declared.Op] = append(schedules[declared.Op], schedule)
	}
	ops := []api.Op{}
	for _, name := range sortedKeys(manifest.Ops) {
		op := manifest.Ops[name]
		ops = append(ops, api.Op{
			Name:           name,
			Description:    op.Description,
			InputSchema:    op.Input.Source(),
			InputExample:   shape.Example(op.Input.Source()),
			BackgroundOnly: op.RunsInBackground(),
			Live:           op.Live,
			Language:       op.Language,
			Durable:        op.Durable,
			Schedules:      orEmpty(schedules[name]),
			Polls:          describePolls(manifest, name, polls),
		})
	}
	return ops
}

func describePolls(manifest *app.Manifest, op string, stored map[string]runs.Poll) (polls []api.Poll) {
	for _, name := range sortedKeys(manifest.Polls) {
		if declared := manifest.Polls[name]; declared.Op == op {
			poll := api.Poll{Template: declared.Request.Name, Member: declared.Member, Problem: stored[name].Problem}
			if stored[name].PolledAt > 0 {
				poll.NextPoll = time.UnixMilli(trigger.NextPoll(declared, stored[name])).UTC()
			}
			polls = append(polls, poll)
		}
	}
	return polls
}

func problemsOf(state *app.State) []plugin.Problem {
	problems := slices.Concat(state.SettingsProblems, state.ManifestProblems)
	if state.Program.Err != nil {
		problems = append(problems, state.Program.Err.Problems...)
	}
	if state.Release.Behind != "" {
		problems = append(problems, plugin.Problem{Text: state.Release.Behind})
	}
	return problems
}

func sortedKeys[V any](m map[string]V) []string { return orEmpty(slices.Sorted(maps.Keys(m))) }
