// Package stack joins the parts that run ops on one database: for a host, and for each case of an app's tests.
package stack

import (
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/host-sdk/internal/jobs"
	"github.com/tierhost/tierhost/host-sdk/internal/run/history"
	"github.com/tierhost/tierhost/host-sdk/internal/runner"
	"github.com/tierhost/tierhost/host-sdk/internal/secret"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/secrets"
)

// Parts are what a stack is made from.
type Parts struct {
	DB        *database.DB
	Workspace *app.Workspace
	Tiers     *tier.Registry
	Secrets   *secrets.Store
	Log       hclog.Logger
	Now       func() time.Time
	Observe   func(runner.Run)

	// These are as in broker.Parts.
	Added    map[string]broker.AddedCall
	Network  broker.Network
	Recorded func() broker.Recording

	Debugger *runner.Debugger
}

// A Stack takes sync calls and background runs.
type Stack struct {
	Runner *runner.Runner
	Jobs   *jobs.Engine
}

// New starts nothing.
func New(p Parts) (*Stack, error) {
	masks := &secret.Source{Secrets: p.Secrets}
	executor, recorder := &runner.Executor{Tiers: p.Tiers, Debugger: p.Debugger}, history.NewRecorder(p.DB, masks, p.Log)
	engine, err := jobs.New(jobs.Parts{DB: p.DB, Workspace: p.Workspace, Executor: executor, Recorder: recorder, Masks: masks, Log: p.Log, Observe: p.Observe, Now: p.Now})
	executor.Broker = broker.New(broker.Parts{DB: p.DB, Jobs: engine, Masks: masks, Now: p.Now, Added: p.Added, Network: p.Network, Recorded: p.Recorded})
	return &Stack{runner.New(p.Workspace, executor, recorder, p.Observe, p.Now), engine}, err
}
