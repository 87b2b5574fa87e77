package service

import (
	"context"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/run"
	"github.com/tierhost/tierhost/host-sdk/internal/service/live"
	"github.com/tierhost/tierhost/plugin"
)

const (
	ticketPurpose  = "live ticket"
	ticketLifetime = 30 * time.Second
)

// Watch returns a feed with one watch. The caller must close it.
func (s *Service) Watch(state *app.State, request api.CallRequest) (*live.Feed, error) {
	feed, err := s.config.Live.Open(request.Member)
	if err != nil {
		return nil, err
	}
	if err := feed.Watch(state, 0, request.Op, request.Input); err != nil {
		feed.Close()
		return nil, err
	}
	return feed, nil
}

// LiveTicket returns a short-lived proof of who a member is, for a connection that cannot carry the usual headers.
// It has only the characters that are allowed in the name of a WebSocket protocol.
func (s *Service) LiveTicket(ctx context.Context, member string) (string, error) {
	if err := run.CheckCaller(member); err != nil {
		return "", err
	}
	expires := s.config.DB.Now().Add(ticketLifetime).Unix()
	claim := fmt.Sprintf("%s.%d", base64.RawURLEncoding.EncodeToString([]byte(member)), expires)
	signature, err := s.config.Signer.Sign(ctx, ticketPurpose, claim)
	return signature + "." + claim, errcode.Add(err)
}

// OpenFeed returns an empty feed for the member that a ticket names. The caller must close it.
func (s *Service) OpenFeed(ticket string) (*live.Feed, error) {
	signature, claim, _ := strings.Cut(ticket, ".")
	isSigned, err := s.config.Signer.Verify(signature, ticketPurpose, claim)
	if err != nil {
		return nil, errcode.Add(err)
	}
	// If the claim is signed, both of its parts are valid.
	encoded, expiresText, _ := strings.Cut(claim, ".")
	member, _ := base64.RawURLEncoding.DecodeString(encoded)
	expires, _ := strconv.ParseInt(expiresText, 10, 64)
	if !isSigned || expires < s.config.DB.Now().Unix() {
		return nil, plugin.Errorf(plugin.CodeUnauthorized, "the ticket is missing, altered or expired; POST here for a new one")
	}
	return s.config.Live.Open(string(member))
}
