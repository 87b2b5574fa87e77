package door

import (
	"cmp"
	_ "embed"
	"html/template"
	"net/http"
	"net/url"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/egress"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/connect"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/httpx"
	"github.com/tierhost/tierhost/plugin"
)

// keyField begins the name of the form field for a member's key. A secret's field has the secret's name.
const keyField = "key:"

//go:embed connect.html
var connectHTML string

var connectTemplate = template.Must(template.New("connect").Parse(connectHTML))

// A connectPage is what connect.html shows.
type connectPage struct {
	App, Member   string
	Notice, Error string
	Token         string // Empty if there is no valid link.
	Fields        []connectField
	SignIns       []*egress.Connection
}

// A connectField asks for a secret or for a member's key.
type connectField struct{ Name, Label, Service string }

// serveConnect serves connect links and the end of OAuth sign-ins. A link's token or a sign-in's state authenticates the
// request, so like a signed webhook it needs no door token and may come through any tunnel.
func (d *door) serveConnect(w http.ResponseWriter, r *http.Request) error {
	state := d.service.CurrentState()
	token, isLink := strings.CutPrefix(r.URL.Path, connect.LinkPath)
	var notice string
	var failure error
	switch {
	case !isLink && r.URL.Path != connect.CallbackPath:
		return httpx.NotFound(w, r)
	case isLink && r.Method == http.MethodPost:
		notice, failure = "Saved.", d.saveForm(w, r, state, token)
	case r.Method != http.MethodGet:
		return httpx.WrongMethod(w, r, http.MethodGet)
	case isLink && r.URL.Query().Has("sign_in") && !comesFromElsewhere(r):
		if failure = d.beginSignIn(w, r, state, token); failure == nil {
			return nil
		}
	case !isLink:
		var connection string
		connection, token, failure = d.service.FinishSignIn(state, r)
		notice = "Connected to " + connection + "."
	}

	page := connectPage{App: cmp.Or(state.Manifest.Name, "the app"), Notice: notice}
	if link, err := d.service.OpenLink(state, token); err == nil {
		page.list(state.Manifest.Connections, link)
	} else if isLink {
		failure = err
	}
	status := http.StatusOK
	if coded := plugin.AsError(failure); coded != nil {
		status, page.Notice, page.Error = coded.Code.Status(), "", coded.Message
	}
	setPageHeaders(w)
	w.WriteHeader(status)
	_ = connectTemplate.Execute(w, page) // This fails only if the browser has gone.
	return nil
}

// comesFromElsewhere reports whether a browser was not on the link's page before. That page says who gets the account.
func comesFromElsewhere(r *http.Request) bool {
	return cmp.Or(r.Header.Get("Sec-Fetch-Site"), "same-origin") != "same-origin"
}

// setPageHeaders keeps the address, which holds a token or a code, from other sites and from caches.
func setPageHeaders(w http.ResponseWriter) {
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
}

func (p *connectPage) list(connections egress.Connections, link *connect.Link) {
	p.Token = link.Token
	for _, name := range link.Missing.Secrets {
		field := connectField{Name: name, Label: name}
		for _, c := range connections {
			if c.AppSecret() == name {
				field.Service = c.URL()
			}
		}
		p.Fields = append(p.Fields, field)
	}
	for _, name := range link.Missing.Connections {
		c := connections.Named(name)
		if c.PerMember {
			p.Member = link.Missing.Member
		}
		if c.Auth.Type == egress.AuthOAuth {
			p.SignIns = append(p.SignIns, c)
		} else {
			p.Fields = append(p.Fields, connectField{keyField + name, "Your " + c.Auth.Secret, c.URL()})
		}
	}
}

func (d *door) saveForm(w http.ResponseWriter, r *http.Request, state *app.State, token string) error {
	link, err := d.service.OpenLink(state, token)
	if err != nil {
		return err
	}
	body, err := d.bodies.Read(w, r, &state.Settings.Limits)
	if err != nil {
		return err
	}
	defer body.Release()
	form, _ := url.ParseQuery(string(body.Bytes)) // Its error could quote a value. The pairs that are valid remain.
	secrets, keys, isEmpty := map[string]string{}, map[string]string{}, true
	for _, name := range link.Missing.Names() {
		secrets[name], keys[name] = form.Get(name), form.Get(keyField+name)
		isEmpty = isEmpty && strings.TrimSpace(secrets[name]+keys[name]) == ""
	}
	if isEmpty {
		return errcode.BadRequest("Nothing was saved: no value was entered for anything that is missing.")
	}
	return link.Save(r.Context(), secrets, keys)
}

func (d *door) beginSignIn(w http.ResponseWriter, r *http.Request, state *app.State, token string) error {
	link, err := d.service.OpenLink(state, token)
	if err != nil {
		return err
	}
	address, cookie, err := link.BeginSignIn(r.Context(), r.URL.Query().Get("sign_in"))
	if err == nil {
		setPageHeaders(w)
		http.SetCookie(w, cookie)
		http.Redirect(w, r, address, http.StatusSeeOther)
	}
	return err
}
