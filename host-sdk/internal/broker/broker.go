// Package broker answers an op's host calls. It holds each run's authority, so
// nothing that an op sends can widen it.
package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/config"
	"github.com/tierhost/tierhost/host-sdk/internal/userfile"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/budget"
	"github.com/tierhost/tierhost/records/canon"
	"github.com/tierhost/tierhost/records/capsule"
	"github.com/tierhost/tierhost/records/collect"
	"github.com/tierhost/tierhost/records/database"
)

// parityCallBytes is the largest host call that the hosted platform carries.
const parityCallBytes = 266_240

// A Broker serves the runs of one app.
type Broker struct {
	records *records.Store
	capsule *capsule.Store
	collect *collect.Store
	budget  *budget.Store
	added   map[string]AddedCall
	now     func() time.Time
}

// New returns a broker on db, with the calls that the embedding host has added.
func New(db *database.DB, added map[string]AddedCall) *Broker {
	return &Broker{records.NewStore(db), capsule.NewStore(db), collect.NewStore(db), budget.NewStore(db), added, time.Now}
}

// Authority is who a run acts as, and what it may do.
type Authority struct {
	RunID, Op, Member string
	Manifest          *app.Manifest
	Settings          *config.Settings
}

// A Session answers the host calls of one execution.
type Session struct {
	*Broker
	Authority
	limits *config.Limits

	mu          sync.Mutex // An honest tier makes one call at a time; this is for any other.
	windowStart time.Time
	calls       int // Since windowStart.
	capsuleRead int64
}

// Open starts an execution.
func (b *Broker) Open(authority Authority) *Session {
	return &Session{Broker: b, Authority: authority, limits: &authority.Settings.Limits}
}

// A handler answers one kind of call, with canonical JSON.
type handler struct {
	answer func(*Session, context.Context, arguments) ([]byte, error)
	// nesting is how deep in the arguments the op's own value lies.
	nesting int
}

var handlers = map[string]handler{
	"records_get":    {(*Session).recordsGet, 1},
	"records_put":    {(*Session).recordsPut, 1},
	"records_delete": {(*Session).recordsDelete, 1},
	"records_query":  {(*Session).recordsQuery, 2},
	"capsule_read":   {(*Session).capsuleReadFile, 1},
	"capsule_write":  {(*Session).capsuleWriteFile, 1},
	"collect_submit": {(*Session).collectSubmit, 1},
	"web_fetch":      {(*Session).webFetch, 1},
	"call":           {(*Session).addedCall, 1},
}

var codes = map[records.Reason]plugin.Code{
	records.Invalid:         plugin.CodeBadRequest,
	records.NotFound:        plugin.CodeNotFound,
	records.TooLarge:        plugin.CodePayloadTooLarge,
	records.VersionConflict: plugin.CodeVersionConflict,
	records.OverQuota:       plugin.CodeQuotaExceeded,
}

// Call answers one host call.
func (s *Session) Call(ctx context.Context, name string, args []byte) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.count(); err != nil {
		return nil, err
	}
	h, known := handlers[name]
	if !known {
		return nil, plugin.Errorf(plugin.CodeNotFound, "this host has no such call; use a tier built for it")
	}
	args, err := canon.Normalize(args, s.limits.JSONDepth+h.nesting)
	if err != nil {
		return nil, plugin.Errorf(plugin.CodeBadRequest, "the arguments are refused: %v", err)
	}
	if err := s.checkParity(args); err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, s.limits.HostCallTimeout.Duration())
	defer cancel()
	answer, err := h.answer(s, ctx, args)
	if refusal, ok := errors.AsType[*records.Refusal](err); ok {
		return nil, &plugin.Error{Code: codes[refusal.Reason], Message: refusal.Message}
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, plugin.Errorf(plugin.CodeDeadlineExceeded, "it took over %d ms (limits.host_call_timeout_ms)", s.limits.HostCallTimeout)
	}
	return answer, err
}

func (s *Session) count() error {
	if now := s.now(); now.Sub(s.windowStart) >= time.Minute {
		s.windowStart, s.calls = now, 0
	}
	if s.calls++; s.calls > s.limits.BrokerCallsPerMinute {
		return plugin.Errorf(plugin.CodeRateLimited, "this run has made its %d host calls for the minute (limits.broker_calls_per_minute); make fewer",
			s.limits.BrokerCallsPerMinute)
	}
	return nil
}

func (s *Session) checkParity(args []byte) error {
	switch {
	case !s.Settings.Host.Parity:
	case s.Manifest.Language == "python":
		return plugin.Errorf(plugin.CodeForbidden, "the hosted platform gives Python ops no host calls, and parity is on")
	case len(args) > parityCallBytes:
		return plugin.Errorf(plugin.CodeInternal, "the call is %d bytes, the hosted platform fails above %d, and parity is on", len(args), parityCallBytes)
	}
	return nil
}

// encode makes an answer from a value that is only a few levels deep.
func encode(value any) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return canon.Normalize(text, 2)
}

func undeclared(what, name, where string, declared []string) error {
	fix := "add it there"
	if nearest := userfile.Nearest(name, declared); nearest != "" {
		fix += fmt.Sprintf(", or use %q", nearest)
	}
	return plugin.Errorf(plugin.CodeForbidden, "the %s %.200q is not in %s of %s; %s", what, name, where, app.ManifestName, fix)
}
