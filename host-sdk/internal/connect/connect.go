// Package connect gets and keeps the credentials of an app's connections. A credential is one of the app's secrets,
// or it belongs to an account: the app's or a member's sign-in by OAuth, or a member's own key.
//
// People supply what is missing through a link (link.go), which may lead to a sign-in (oauth.go).
// refresh.go keeps tokens current.
package connect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/app/egress"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/secret"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/secrets"
)

// Accounts serves the connections of one app. It is safe for concurrent use.
type Accounts struct {
	DB      *database.DB
	Secrets *secret.Store
	Log     hclog.Logger
	Now     func() time.Time
	// StandIn replaces the stored accounts in an app's tests. It reports whether a connection has one.
	StandIn func(connection string) bool

	boundURL  atomic.Pointer[string]
	refreshes sync.WaitGroup
}

// Close waits for the refreshes that are under way, since abandoning one could lose its account.
func (a *Accounts) Close() { a.refreshes.Wait() }

// A Use is one member's use of a connection.
type Use struct {
	*egress.Connection
	Member   string
	Settings *config.Settings
}

func (u Use) accountID() secrets.AccountID {
	if u.PerMember {
		return secrets.AccountID{Member: u.Member, Connection: u.Name}
	}
	return secrets.AccountID{Connection: u.Name}
}

// A token is the value of an account. Times are in Unix milliseconds, and 0 if it does not expire.
type token struct {
	Access    string `json:"access"`
	Refresh   string `json:"refresh,omitempty"`
	RefreshAt int64  `json:"refresh_at,omitempty"`
	ExpiresAt int64  `json:"expires_at,omitempty"`
	// Issuer and Scopes say what it was obtained for, so that it is never sent to another service.
	Issuer string   `json:"issuer"`
	Scopes []string `json:"scopes,omitempty"`
}

func issuer(c *egress.Connection) string {
	if c.Auth.Type == egress.AuthOAuth {
		return fmt.Sprint(c.Base.Origin(), " ", c.Auth.TokenURL.Origin(), " ", c.Auth.ClientID)
	}
	return c.Base.Origin()
}

func tokenOf(stored *secrets.Account) (t token) {
	_ = json.Unmarshal([]byte(stored.Value), &t) // A value that decrypts is one that was stored here.
	return t
}

// A Credential signs requests. Its Value is empty for a service that needs none.
type Credential struct {
	Value   string
	account *secrets.Account // nil for one of the app's secrets.
}

func credentialOf(stored *secrets.Account) Credential {
	return Credential{tokenOf(stored).Access, stored}
}

// unusable says why an account cannot be used at all, or returns "".
func (a *Accounts) unusable(c *egress.Connection, stored *secrets.Account) string {
	if stored == nil {
		return "there is none yet"
	}
	t := tokenOf(stored)
	switch {
	case t.Issuer != issuer(c):
		return "it was connected before the manifest named another service or client"
	case slices.ContainsFunc(c.Auth.Scopes, func(scope string) bool { return !slices.Contains(t.Scopes, scope) }):
		return "it was connected before the manifest asked for more scopes"
	case t.Refresh == "" && t.ExpiresAt > 0 && t.ExpiresAt <= a.Now().UnixMilli():
		return "its token has expired"
	}
	return ""
}

// Problem says why an account must be connected, or returns "". stored is nil if there is none.
func (a *Accounts) Problem(c *egress.Connection, stored *secrets.Account) string {
	if reason := a.unusable(c, stored); reason != "" {
		return reason
	}
	return stored.Problem
}

// ProblemOf is [Accounts.Problem] for the account of a use. A connection that has no accounts has no problem.
func (a *Accounts) ProblemOf(u Use) (string, error) {
	switch {
	case !u.HasAccounts():
		return "", nil
	case a.StandIn != nil && a.StandIn(u.Name):
		return "", nil
	}
	stored, err := a.Secrets.Account(a.DB.Direct(), u.accountID())
	return a.Problem(u.Connection, stored), Unreadable(err)
}

// Credential returns what to sign a request with, after refreshing it if that is due.
//
// An account that the service has refused is still tried. The refusal may have had another cause.
func (a *Accounts) Credential(ctx context.Context, u Use, appSecrets *secret.Snapshot) (Credential, error) {
	if err := u.CheckCleartext(u.Settings.Fetch.Allow); err != nil {
		return Credential{}, plugin.Errorf(plugin.CodeURLNotAllowed, "%v", err)
	}
	switch {
	case !u.HasAccounts():
		value, err := secretOf(u, appSecrets)
		return Credential{Value: value}, err
	case a.StandIn != nil && a.StandIn(u.Name):
		return Credential{Value: "stand-in-for-" + u.Name}, nil
	}
	stored, err := a.Secrets.Account(a.DB.Direct(), u.accountID())
	if err != nil {
		return Credential{}, Unreadable(err)
	}
	if reason := a.unusable(u.Connection, stored); reason != "" {
		return Credential{}, a.notConnected(ctx, u, reason)
	}
	t := tokenOf(stored)
	if t.Refresh == "" || t.RefreshAt == 0 || a.Now().UnixMilli() < t.RefreshAt {
		return credentialOf(stored), nil
	}
	credential, err := a.refresh(ctx, u, stored)
	if err != nil && plugin.AsError(err).Code == plugin.CodeUpstreamFailed && a.Now().UnixMilli() < t.ExpiresAt {
		return credentialOf(stored), nil // The fault may pass before the token expires.
	}
	return credential, err
}

// secretOf returns the value of the app's secret that a connection needs, or "" if it needs none.
func secretOf(u Use, appSecrets *secret.Snapshot) (string, error) {
	switch name := u.AppSecret(); {
	case name == "":
		return "", nil
	case appSecrets.Err == nil && appSecrets.Values[name] == "":
		return "", plugin.Errorf(plugin.CodeNotConnected,
			"the connection %q needs the secret %s; run `tierhost connect`, or `tierhost secrets set %[2]s`", u.Name, name)
	default:
		return appSecrets.Values[name], Unreadable(appSecrets.Err)
	}
}

// IsAccount reports whether the credential is one that [Accounts.Replace] can deal with.
func (c Credential) IsAccount() bool { return c.account != nil }

// Replace returns a new credential in place of an account's that the service has answered with 401.
func (a *Accounts) Replace(ctx context.Context, u Use, refused Credential) (Credential, error) {
	return a.refresh(ctx, u, refused.account)
}

// Accepted notes that the service has taken a credential, so its account has no problem after all.
func (a *Accounts) Accepted(ctx context.Context, c Credential) {
	if c.IsAccount() && c.account.Problem != "" {
		// If this fails, the next request tries again.
		_ = a.write(ctx, func(tx database.Tx) error { return secrets.SetProblem(tx, c.account, "") })
	}
}

// MaskTokens extends a masker by every token that a member's runs can use.
func (a *Accounts) MaskTokens(masker secret.Masker, connections egress.Connections, member string) (secret.Masker, error) {
	if !slices.ContainsFunc(connections, (*egress.Connection).HasAccounts) {
		return masker, nil
	}
	accounts, err := a.Secrets.AccountsFor(member)
	for _, stored := range accounts {
		if c := connections.Named(stored.Connection); c != nil {
			masker = maskToken(masker, c, tokenOf(stored))
		}
	}
	return masker, Unreadable(err)
}

func maskToken(masker secret.Masker, c *egress.Connection, t token) secret.Masker {
	for _, value := range []string{t.Access, t.Refresh} {
		if len(value) >= secret.MinBytes {
			masker = masker.With(c.CredentialName(), value)
		}
	}
	return masker
}

// notConnected returns the error for an account that must be connected. An op's error may reach any of the app's
// users, so it has a link only if that is for the member's own account.
func (a *Accounts) notConnected(ctx context.Context, u Use, reason string) error {
	if !u.PerMember {
		return plugin.Errorf(plugin.CodeNotConnected,
			"the app's account at %q must be connected: %s; run `tierhost connect` for a link", u.Name, reason)
	}
	link, err := a.URL(ctx, u.Settings, Needs{Member: u.Member, Connections: []string{u.Name}})
	if err != nil {
		return err
	}
	return plugin.Errorf(plugin.CodeNotConnected,
		"the account of %s at %q must be connected: %s; open %s", u.Member, u.Name, reason, link)
}

// write does not depend on the lease of the run that caused it.
func (a *Accounts) write(ctx context.Context, fn func(database.Tx) error) error {
	return a.DB.Write(database.WithGuard(ctx, nil), fn)
}

// Unreadable gives a failure to read secrets its code. Whatever the cause, it is not the op's fault.
func Unreadable(err error) error {
	if err == nil || errors.Is(err, database.ErrUnavailable) {
		return errcode.Add(err)
	}
	return plugin.Errorf(plugin.CodeUnavailable, "%v", err)
}
