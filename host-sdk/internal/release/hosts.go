package release

import (
	"context"
	"fmt"
	"os"
	"slices"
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

// Enroll makes deploys wait for this host, and returns what it has last reported. If that is nothing, it reports the
// release that it serves as the given one.
func Enroll(ctx context.Context, db *database.DB, serving int) (releases.Host, error) {
	own := thisHost(db)
	hosts, err := releases.Hosts(db.Direct())
	if err != nil {
		return own, err
	}
	if i := slices.IndexFunc(hosts, func(h releases.Host) bool { return h.ID == own.ID && h.Name == own.Name }); i >= 0 {
		return hosts[i], nil
	}
	own.Serving = serving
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

// IsUntried is for an app that is closed on this host. It reports whether a release has become active that the host
// has yet to try.
func IsUntried(ctx context.Context, db *database.DB) (bool, error) {
	active, err := findActive(db.Direct())
	if err != nil {
		return false, err
	}
	own, err := Enroll(ctx, db, active.Number) // The app will open on that one.
	return active.Number != own.Serving && active.Number != own.Refused, err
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
		view := api.Host{Name: h.Name, Release: h.Serving}
		if h.Refused == active.Number {
			view.Problem = h.Problem
		}
		list.Hosts = append(list.Hosts, view)
	}
	return list, err
}
