package api

import "time"

// A Connection is an outside service that the manifest declares.
type Connection struct {
	Name  string `json:"name"`
	URL   string `json:"url"`
	Scope string `json:"scope"` // app or member.
	Auth  string `json:"auth"`  // bearer, header, query, basic or oauth2; empty for none.
	// MissingSecrets are the app's secrets that it needs and that are not set.
	MissingSecrets []string `json:"missing_secrets"`
	// Accounts are its sign-ins and its members' keys: the app's one, or up to 100 of its members.
	Accounts []Account `json:"accounts"`
}

// An Account is the app's or a member's credential at a connection.
type Account struct {
	Member    string    `json:"member"`              // Empty for the app's.
	Problem   string    `json:"problem"`             // Why it must be connected; empty if it is.
	UpdatedAt time.Time `json:"updated_at,omitzero"` // Zero if it has never been connected.
}

// A ConnectionList holds an app's connections, in the order of its manifest.
type ConnectionList struct {
	Connections []Connection `json:"connections"`
	// RedirectURL is the one to register with OAuth services.
	RedirectURL string `json:"redirect_url"`
}

// A ConnectRequest asks what is missing.
type ConnectRequest struct {
	Member string `json:"member,omitempty"` // If set, that member's accounts count too.
}

// A ConnectLink leads to a page on which a person supplies what is missing.
type ConnectLink struct {
	URL     *string  `json:"url"`     // nil if nothing is missing.
	Missing []string `json:"missing"` // The names of secrets, and then those of connections that need an account.
}
