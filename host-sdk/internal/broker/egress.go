package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/egress"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// maxPlainWrites is how many writes a run that is not durable keeps, besides those in doubt.
const maxPlainWrites = 1000

// An Outgoing request is one that has passed its checks, and must be stored before it is sent.
type Outgoing struct {
	*egress.Request
	// Described is the JSON of what people are shown of it.
	Described string
	// Unready is why it cannot be sent now, if it cannot.
	Unready error

	session *Session
	sealed  *egress.Sealed
}

// Claim makes w the record of this request.
func (o *Outgoing) Claim(w *runs.Write) {
	w.Template, w.Changes, w.Fingerprint, w.Request = o.Name, o.Write, o.Fingerprint(), o.Described
}

// Send sends the request in w's place, and gives the state that this attempt alone leaves it in.
func (o *Outgoing) Send(ctx context.Context, w *runs.Write) (answer []byte, state string, err error) {
	// A key is for one request: a service refuses another under it.
	key := fmt.Sprintf("%s-%d-%d-%.8s", w.RunID, w.Step, w.Ordinal, o.Fingerprint())
	got, connected, err := o.sealed.Send(ctx, o.session.transport(ctx, o.Name, o.Arguments), key)
	if err == nil {
		answer, err = encode(got)
	}
	switch {
	case err == nil && got.Status < http.StatusBadRequest:
		return answer, runs.Applied, nil
	case !o.Write || !connected || err == nil && got.Status < http.StatusInternalServerError:
		return answer, runs.NotApplied, err
	}
	return answer, runs.InDoubt, err
}

func (s *Session) egressInvoke(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	o, err := s.outgoing(args)
	switch {
	case err != nil:
		return nil, err
	case s.Journal != nil && (o.Write || o.Approval):
		return s.Journal.Write(ctx, args, o)
	case o.Approval:
		return nil, errcode.BadRequest(`the template %q needs approval, which only a step can wait for; declare %q with "durable": true, and use ctx.step`, o.Name, s.Op)
	case o.Unready != nil:
		return nil, o.Unready
	case o.Write:
		return s.writeOnce(ctx, o)
	}
	answer, _, err := o.Send(ctx, &runs.Write{RunID: s.RunID})
	return answer, err
}

func (s *Session) outgoing(args jsonobject.Object) (*Outgoing, error) {
	name, err := args.String("template")
	template := s.Manifest.Templates[strings.TrimSpace(name)]
	switch {
	case s.Settings.Host.Parity:
		return nil, plugin.Errorf(plugin.CodeForbidden, "the hosted platform has no egress, and parity is on")
	case err != nil:
		return nil, err
	case template == nil:
		return nil, undeclared("template", name, "capabilities.egress.templates", slices.Sorted(maps.Keys(s.Manifest.Templates)))
	}
	o := &Outgoing{session: s}
	if o.Request, err = template.Bind(args.Value("params")); err != nil {
		return nil, err
	}
	shown := o.Shown
	if s.Journal == nil {
		shown = shown.Brief() // Nobody will decide on it.
	}
	described, err := encode(shown)
	o.Described = string(s.Masks.Current().JSON(described))
	o.sealed, o.Unready = s.seal(o.Request)
	return o, err
}

func (s *Session) seal(request *egress.Request) (*egress.Sealed, error) {
	// A run keeps its manifest, but the settings are today's.
	if err := request.CheckCleartext(s.Settings.Fetch.Allow); err != nil {
		return nil, plugin.Errorf(plugin.CodeURLNotAllowed, "%v", err)
	}
	values, err := s.Masks.Secrets.Values()
	if errors.Is(err, database.ErrUnavailable) {
		return nil, errcode.Add(err)
	}
	if err != nil {
		return nil, plugin.Errorf(plugin.CodeUnavailable, "%v", err)
	}
	return request.Seal(values)
}

// writeOnce sends a write outside a durable op. It is stored as in doubt until its outcome is known.
func (s *Session) writeOnce(ctx context.Context, o *Outgoing) ([]byte, error) {
	s.writes++
	w := &runs.Write{RunID: s.RunID, Ordinal: s.writes, State: runs.InDoubt, Sends: 1, UpdatedAt: s.Now().UnixMilli()}
	o.Claim(w)
	err := s.DB.Write(ctx, func(tx database.Tx) error {
		if s.Background {
			if run, err := runs.Get(tx, s.RunID); err != nil || run.StopIntent != "" || run.Status != runs.Running {
				return cmp.Or(err, error(ErrStopping))
			}
		}
		return runs.PutWrite(tx, w)
	})
	if err != nil {
		return nil, err
	}
	var answer []byte
	answer, w.State, err = o.Send(ctx, w)
	// If the outcome cannot be stored, the record stays in doubt. The op should still have its answer.
	_ = s.DB.Write(context.WithoutCancel(ctx), func(tx database.Tx) error {
		if w.Ordinal > maxPlainWrites && w.State != runs.InDoubt {
			return runs.DeleteWrite(tx, w)
		}
		return runs.PutWrite(tx, w)
	})
	return answer, err
}
