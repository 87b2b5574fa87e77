package service

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/egress"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/userfile"
	"github.com/tierhost/tierhost/host-sdk/internal/connect"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/secrets"
)

const maxAccountsShown = 100

// Connections describes the manifest's connections, and what each is missing.
func (s *Service) Connections() (api.ConnectionList, error) {
	state := s.State()
	list := api.ConnectionList{
		Connections: []api.Connection{}, RedirectURL: s.config.Accounts.DoorURL(state.Settings) + connect.CallbackPath,
	}
	if len(state.Manifest.Connections) == 0 {
		return list, nil
	}
	set, err := s.config.Secrets.Names()
	if err != nil {
		return list, errcode.Add(err)
	}
	for _, c := range state.Manifest.Connections {
		described := api.Connection{
			Name: c.Name, URL: c.URL(), Scope: app.ScopeApp, Auth: c.Auth.Type, MissingSecrets: []string{}, Accounts: s.accountsOf(c),
		}
		if c.PerMember {
			described.Scope = app.ScopeMember
		}
		if name := c.AppSecret(); name != "" && !slices.Contains(set, name) {
			described.MissingSecrets = []string{name}
		}
		list.Connections = append(list.Connections, described)
	}
	return list, nil
}

// accountsOf reports accounts that cannot be read as a problem, so that the console still works with the wrong key.
func (s *Service) accountsOf(c *egress.Connection) []api.Account {
	var stored []*secrets.Account
	var err error
	if c.HasAccounts() && c.PerMember {
		stored, err = s.config.Secrets.MemberAccounts(c.Name, maxAccountsShown)
	} else if c.HasAccounts() {
		stored = make([]*secrets.Account, 1)
		stored[0], err = s.config.Secrets.Account(s.config.DB.Direct(), secrets.AccountID{Connection: c.Name})
	}
	if err != nil {
		return []api.Account{{Problem: err.Error()}}
	}
	accounts := []api.Account{}
	for _, account := range stored {
		described := api.Account{Problem: s.config.Accounts.Problem(c, account)}
		if account != nil {
			described.Member, described.UpdatedAt = account.Member, time.UnixMilli(account.UpdatedAt).UTC()
		}
		accounts = append(accounts, described)
	}
	return accounts
}

func checkOptionalMember(member string) error {
	if member == "" {
		return nil
	}
	return app.CheckMember(member)
}

// Connect lists the secrets and accounts that are missing, with a link at which a person can supply them.
func (s *Service) Connect(ctx context.Context, request api.ConnectRequest) (api.ConnectLink, error) {
	state := s.CurrentState()
	if err := checkOptionalMember(request.Member); err != nil {
		return api.ConnectLink{}, err
	}
	if len(state.ManifestProblems) > 0 {
		return api.ConnectLink{}, plugin.ProblemsError(plugin.CodeBadRequest, state.ManifestProblems...)
	}
	missing, err := s.config.Accounts.Missing(state.Manifest.Connections, connect.NeedsOfApp(state.Manifest, request.Member))
	link := api.ConnectLink{Missing: missing.Names()}
	if err != nil || len(link.Missing) == 0 {
		return link, err
	}
	address, err := s.config.Accounts.URL(ctx, state.Settings, missing)
	link.URL = &address
	return link, err
}

// Disconnect removes the account of a member, or the app's if member is empty. The service is not told.
func (s *Service) Disconnect(ctx context.Context, connection, member string) error {
	if err := checkOptionalMember(member); err != nil {
		return err
	}
	found := false
	var err error
	if app.IsName(connection) {
		found, err = s.config.Secrets.DeleteAccount(ctx, secrets.AccountID{Member: member, Connection: connection})
	}
	switch {
	case err != nil || found:
		return errcode.Add(err)
	case s.State().Manifest.Connections.Named(connection) == nil:
		return plugin.Errorf(plugin.CodeNotFound, "there is no connection %.70q; %s",
			connection, userfile.Suggest(connection, s.State().Manifest.Connections.Names()))
	case member != "":
		return plugin.Errorf(plugin.CodeNotFound, "%s has no account at %.70q", member, connection)
	}
	return plugin.Errorf(plugin.CodeNotFound,
		"the app has no account at %.70q; name the member for a member's account, or use `tierhost secrets rm` for a key", connection)
}

// OpenLink checks the token of a connect link.
func (s *Service) OpenLink(state *app.State, token string) (*connect.Link, error) {
	return s.config.Accounts.Open(state, token)
}

// FinishSignIn is [connect.Accounts.FinishSignIn].
func (s *Service) FinishSignIn(state *app.State, r *http.Request) (connection, link string, err error) {
	return s.config.Accounts.FinishSignIn(state, r)
}

// SetDoorURL says where the door is listening. Links lead there, unless the settings have a public_url.
func (s *Service) SetDoorURL(address string) {
	s.config.Accounts.SetDoorURL(address)
	s.config.Changes.Notify()
}
