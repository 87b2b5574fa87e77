// Package service implements everything that a caller can ask of an app's host. The door, the admin API and the
// SDK are thin layers over it.
//
// Validation, defaults and paging happen here, and each error has its code. There is one file for each subject.
package service

import (
	"sync"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/notify"
	"github.com/tierhost/tierhost/host-sdk/internal/blob"
	"github.com/tierhost/tierhost/host-sdk/internal/connect"
	"github.com/tierhost/tierhost/host-sdk/internal/release"
	"github.com/tierhost/tierhost/host-sdk/internal/release/gitsync"
	"github.com/tierhost/tierhost/host-sdk/internal/run"
	"github.com/tierhost/tierhost/host-sdk/internal/run/history"
	"github.com/tierhost/tierhost/host-sdk/internal/secret"
	"github.com/tierhost/tierhost/host-sdk/internal/service/events"
	"github.com/tierhost/tierhost/host-sdk/internal/service/live"
	"github.com/tierhost/tierhost/host-sdk/internal/service/metrics"
	"github.com/tierhost/tierhost/host-sdk/internal/tier"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/signing"
)

// Config holds the parts of the host that a service uses. The service owns none of them.
type Config struct {
	DB        *database.DB
	Workspace *app.Workspace
	Tiers     *tier.Registry
	Engine    *run.Engine
	History   *history.Recorder
	Secrets   *secret.Store
	Accounts  *connect.Accounts
	Blobs     *blob.Library
	Live      *live.Hub
	Signer    *signing.Signer
	Metrics   *metrics.Metrics
	Releases  *release.Site
	Git       *gitsync.Syncer
	Now       func() time.Time
	// CaseOf turns a run's record into the text of a test case.
	CaseOf func(api.Run) ([]byte, error)

	// Changes is notified after a run, an approval, a secret, a release, the workspace or a tier has changed, and
	// after a synchronous call has ended.
	Changes *notify.Signal
	// Closing is closed when the host begins to shut down.
	Closing <-chan struct{}
	// Guest says that nothing in this process executes queued runs.
	Guest bool
}

// A Service serves one app. It is safe for concurrent use.
type Service struct {
	config    Config
	events    *events.Hub
	uploading sync.Mutex
}

// New returns a service. It starts no goroutine.
func New(config Config) *Service {
	s := &Service{config: config}
	s.events = events.NewHub(config.History, s.eventTopics(), config.Changes)
	return s
}

// State returns the settings, manifest and program as they were last read.
func (s *Service) State() *app.State { return s.config.Workspace.Last() }

// CurrentState is like [Service.State], but first reads any file that has changed.
func (s *Service) CurrentState() *app.State { return s.config.Workspace.Current() }

// DataRoot returns the data directory, which other apps and environments may share.
func (s *Service) DataRoot() string { return s.config.Workspace.DataRoot }

// Limits returns the limits in the settings as they were last read.
func (s *Service) Limits() *config.Limits { return &s.State().Settings.Limits }
