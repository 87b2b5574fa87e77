package release

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app/datadir"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/releases"
)

// staleReportAge is how old the report of a host that is not running must be for another host to remove it.
const staleReportAge = time.Hour

// thisHost returns a report of this process that says nothing yet.
func thisHost(db *database.DB) releases.Host {
	machine, _ := os.Hostname() // The pid may be enough.
	return releases.Host{ID: db.HostID(), Name: fmt.Sprintf("%s (pid %d)", machine, os.Getpid())}
}

// enroll makes deploys wait for this host, and returns what it has last reported. If that is nothing, it reports the
// given releases.
func enroll(ctx context.Context, db *database.DB, serving, deferred int) (releases.Host, error) {
	own := thisHost(db)
	hosts, err := releases.Hosts(db.Direct())
	if err != nil {
		return own, err
	}
	if i := slices.IndexFunc(hosts, func(h releases.Host) bool { return h.ID == own.ID && h.Name == own.Name }); i >= 0 {
		return hosts[i], nil
	}
	own.Serving, own.Deferred = serving, deferred
	stale := slices.DeleteFunc(hosts, func(h releases.Host) bool {
		if !db.Shared() || db.Now().Sub(time.UnixMilli(h.UpdatedAt)) < staleReportAge {
			return true
		}
		isRunning, err := db.IsListening(h.ID)
		return isRunning || err != nil
	})
	return own, db.Write(ctx, func(tx database.Tx) error {
		for _, h := range stale {
			if err := releases.RemoveHost(tx, h.ID); err != nil {
				return err
			}
		}
		return releases.PutHost(tx, own)
	})
}

// Withdraw stops deploys from waiting for this host, although it keeps running.
func Withdraw(ctx context.Context, db *database.DB) error {
	hosts, err := releases.Hosts(db.Direct())
	if !slices.ContainsFunc(hosts, func(h releases.Host) bool { return h.ID == db.HostID() }) {
		return err
	}
	return db.Write(ctx, func(tx database.Tx) error { return releases.RemoveHost(tx, db.HostID()) })
}

// A Standing says how the active release stands with a host on which the app is closed.
type Standing int

// The standings.
const (
	Settled Standing = iota // The host has served it, or tries it at the app's first call.
	Untried                 // The app must be opened to try it.
	Refused
)

// StandingWhileClosed returns the active release's standing. If this host has not seen the app before and mayDefer is
// set, the release can wait for a call, since no deploy can be waiting for this host.
func (s *Site) StandingWhileClosed(ctx context.Context, mayDefer bool) (Standing, error) {
	active, err := findActive(s.DB.Direct())
	if err != nil {
		return Settled, err
	}
	deferred := 0
	if mayDefer {
		deferred = active.Number
	}
	own, err := enroll(ctx, s.DB, s.lastServed(), deferred)
	switch {
	case err != nil || active.Number == 0:
		return Settled, err
	case active.Number == own.Refused:
		return Refused, nil
	case active.Number == own.Deferred, active.Number == own.Serving && own.Refused+own.Deferred == 0:
		return Settled, nil
	}
	return Untried, nil // Opening the app also clears what the host has reported of another release.
}

// lastServed returns the release that this host could last run, or 0.
func (s *Site) lastServed() int {
	text, _ := os.ReadFile(filepath.Join(s.Workspace.DataDir, lastReleaseFile)) // A new host has no such file.
	number, _ := strconv.Atoi(string(text))
	return number
}

func (s *Site) runningHosts() (running []releases.Host, err error) {
	hosts, err := releases.Hosts(s.DB.Direct())
	for _, h := range hosts {
		isRunning := false
		switch {
		case err != nil:
		case s.DB.Shared():
			isRunning, err = s.DB.IsListening(h.ID)
		default:
			isRunning, err = datadir.IsClaimed(s.Workspace.DataDir)
		}
		if isRunning {
			running = append(running, h)
		}
	}
	return running, err
}

// Hosts lists the running hosts that follow the app's releases.
func (s *Site) Hosts() (api.HostList, error) {
	active, err := findActive(s.DB.Direct())
	if err != nil {
		return api.HostList{}, err
	}
	hosts, err := s.runningHosts()
	list := api.HostList{Active: active.Number, Hosts: []api.Host{}}
	for _, h := range hosts {
		view := api.Host{Name: h.Name, Release: h.Serving, IsDeferred: h.Deferred == active.Number && h.Serving != active.Number}
		if h.Refused == active.Number {
			view.Problem = h.Problem
		}
		list.Hosts = append(list.Hosts, view)
	}
	return list, err
}
