// Package server assembles a host. A [Server] owns what is costly and can be shared: the database's
// connections, the job queue and the HTTP listeners. An [App] joins the parts that serve one app.
package server

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tierhost/tierhost/records/releases"
	"github.com/tierhost/tierhost/records/runs"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/server/queue"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
)

const (
	// recheckInterval is how often the apps look at the database unasked, in case an announcement was lost.
	recheckInterval = 5 * time.Second
	// closePingInterval is how often a Close that takes long checks that the database still answers.
	closePingInterval = 250 * time.Millisecond
	// verifyWait is how long a start waits for the database to be checked.
	verifyWait = time.Second
)

// Config says how a server runs.
type Config struct {
	// DB belongs to the server from New on, even if that fails.
	DB  *database.DB
	Log hclog.Logger
	// Guest makes a server that executes only what it is asked to: no schedules, no recovery and no queued runs.
	Guest bool
	// OnOtherApp, if set, is called when an app that is neither open nor reserved may have got a release or a link.
	// It must not block.
	OnOtherApp func()
}

// A Server serves the apps of one database.
type Server struct {
	config   Config
	queue    *queue.Queue
	listener database.Listener // nil for a guest.
	stop     context.CancelFunc
	loops    sync.WaitGroup

	mu        sync.Mutex
	apps      map[string]*App   // By their names in the database.
	reserved  map[string]func() // See Reserve.
	listeners []*Listeners
	closed    bool
}

// New returns a server with no apps. The context bounds only New.
func New(ctx context.Context, config Config) (*Server, error) {
	s := &Server{config: config, apps: map[string]*App{}, reserved: map[string]func(){}, stop: func() {}}
	config.DB.OnChange(s.dispatch)
	var err error
	s.queue, err = queue.New(config.DB, config.Log)
	if err == nil && !config.Guest {
		err = s.start(ctx)
	}
	if err != nil {
		s.stop()
		s.loops.Wait()
		return nil, errors.Join(errcode.Add(err), config.DB.Close())
	}
	return s, nil
}

func (s *Server) start(opening context.Context) (err error) {
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	if err := s.verify(ctx); err != nil {
		return err
	}
	s.listener, err = s.config.DB.Listen(opening, s.reportHealth)
	if err != nil && s.config.DB.Shared() {
		return err
	}
	if err != nil {
		s.config.Log.Warn("cannot watch the data directory, so changes by other processes take a few seconds to show", "error", err)
	}
	s.loops.Go(func() { s.queue.Run(ctx) })
	s.loops.Go(func() {
		ticker := time.NewTicker(recheckInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				s.dispatch(database.Change{Topic: recheckTopic})
			case <-ctx.Done():
				return
			}
		}
	})
	return nil
}

// verify looks for damage in the database. A large one is not waited for: if it turns out to be damaged,
// the server reports that as an outage.
func (s *Server) verify(ctx context.Context) error {
	verdict := make(chan error, 1)
	s.loops.Go(func() { verdict <- s.config.DB.Verify(ctx) })
	select {
	case err := <-verdict:
		return err
	case <-time.After(verifyWait):
		return nil
	}
}

// dispatch passes a change on to the app that it concerns, or to all of them.
func (s *Server) dispatch(change database.Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if change.App != "" {
		s.dispatchTo(change.App, change.Topic)
		return
	}
	for _, a := range s.apps {
		a.dataChanged(change.Topic)
	}
	if change.Topic == recheckTopic {
		return // Closed apps are many, so their owner looks at them in turn.
	}
	for _, changed := range s.reserved {
		changed()
	}
	if s.config.OnOtherApp != nil {
		s.config.OnOtherApp()
	}
}

func (s *Server) dispatchTo(app string, topic database.Topic) {
	a, changed := s.apps[app], s.reserved[app]
	if a != nil {
		a.dataChanged(topic)
	}
	switch isOfReleases := topic == releases.Topic || topic == database.AnyTopic; {
	case changed != nil && (isOfReleases || topic == runs.Topic || topic == queue.Topic):
		changed()
	case changed == nil && a == nil && isOfReleases && s.config.OnOtherApp != nil:
		s.config.OnOtherApp()
	}
}

// DB returns an app's view of the database.
func (s *Server) DB(app string) *database.DB { return s.config.DB.ForApp(app) }

// Reserve counts an app as served, whether or not it is open, until release is called. Meanwhile it calls changed,
// which must not block, whenever the app may have new work.
func (s *Server) Reserve(app string, changed func()) (release func(), err error) {
	s.mu.Lock()
	isTaken := s.reserved[app] != nil
	if !isTaken {
		s.reserved[app] = changed
	}
	s.mu.Unlock()
	if isTaken {
		return nil, s.servedAlready(app)
	}
	s.listener.SetServing(app, true)
	return func() {
		s.listener.SetServing(app, false)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.reserved, app)
	}, nil
}

func (s *Server) servedAlready(app string) error {
	return plugin.Errorf(plugin.CodeConflict, "%s is being served from %s already", app, s.config.DB)
}

func (s *Server) reportHealth(outage error) {
	if outage != nil {
		s.config.Log.Error(outage.Error())
		return
	}
	s.config.Log.Info("the database answers again")
	for _, a := range s.openApps() {
		a.Engine.DatabaseRecovered()
	}
}

func (s *Server) openApps() []*App {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.apps))
}

// add registers an app, so that it receives changes and is closed with the server.
func (s *Server) add(a *App) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return tier.ErrClosed
	case s.apps[a.db.App()] != nil:
		return s.servedAlready(a.db.App())
	}
	s.apps[a.db.App()] = a
	return nil
}

func (s *Server) remove(a *App) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.apps, a.db.App())
}

func (s *Server) setServing(a *App, serving bool) {
	s.mu.Lock()
	isReserved := s.reserved[a.db.App()] != nil
	s.mu.Unlock()
	if s.listener != nil && !isReserved {
		s.listener.SetServing(a.db.App(), serving)
	}
}

// Listen binds the addresses of a door and an admin API. They stay bound until they or the server are closed.
func (s *Server) Listen(addresses Addresses) (*Listeners, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, tier.ErrClosed
	}
	listeners, err := Bind(addresses)
	if err == nil {
		s.listeners = append(s.listeners, listeners)
	}
	return listeners, err
}

// Close closes every app as [App.Close] does, and then the listeners and the database.
// The listeners stay open that long so that late callers are told why they are refused.
func (s *Server) Close(ctx context.Context) error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	closing, closed := context.WithCancel(context.Background())
	defer closed()
	go s.disconnectIfUnresponsive(closing)

	var apps sync.WaitGroup
	for _, a := range s.openApps() {
		apps.Go(func() { a.Close(ctx) })
	}
	apps.Wait()
	for _, listeners := range s.listeners {
		listeners.Close()
	}
	s.stop()
	s.loops.Wait()
	var err error
	if s.listener != nil {
		err = s.listener.Close()
	}
	return errors.Join(err, s.config.DB.Close())
}

// disconnectIfUnresponsive keeps a database that does not answer from holding up Close.
func (s *Server) disconnectIfUnresponsive(closing context.Context) {
	for {
		select {
		case <-closing.Done():
			return
		case <-time.After(closePingInterval):
		}
		if s.config.DB.Ping(closing) != nil && closing.Err() == nil {
			s.config.DB.Disconnect()
			return
		}
	}
}
