package broker

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/database"
	"github.com/tierhost/tierhost/records/runs"
)

// Jobs starts and signals background runs, within the caller's transaction.
type Jobs interface {
	StartJob(tx database.Tx, by Authority, op, member, key string, input []byte) (id string, err error)
	Emit(tx database.Tx, by Authority, event string, payload []byte) (ids []string, err error)
	Signal(tx database.Tx, run *runs.Run, name string, payload []byte) error
}

func (s *Session) checkJobs() error {
	if s.Settings.Host.Parity {
		return plugin.Errorf(plugin.CodeForbidden, "the hosted platform has no ctx.jobs and no events, and parity is on")
	}
	return nil
}

func (s *Session) jobsStart(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	op, opErr := args.String("op")
	options, optionsErr := args.Options("options", "idempotency_key", "member")
	key, keyErr := options.String("idempotency_key")
	member, memberErr := options.String("member")
	if err := cmp.Or(s.checkJobs(), opErr, optionsErr, keyErr, memberErr); err != nil {
		return nil, err
	}
	if member = cmp.Or(member, s.Member); member != s.Member && s.Member != app.SystemMember {
		return nil, plugin.Errorf(plugin.CodeForbidden, "only the member %q can start a run as another", app.SystemMember)
	}
	return s.once(ctx, "jobs_start", args, func(tx database.Tx) ([]byte, error) {
		id, err := s.Jobs.StartJob(tx, s.Authority, op, member, key, args.Value("input"))
		return fmt.Appendf(nil, `{"id":%q}`, id), err
	})
}

// reach finds the run that a call names. Another member's looks like one that does not exist.
func (s *Session) reach(tx database.Tx, args jsonobject.Object) (*runs.Run, error) {
	id, err := args.String("id")
	if err := cmp.Or(s.checkJobs(), err); err != nil {
		return nil, err
	}
	run, err := runs.Get(tx, id)
	if err == nil && run.Member != s.Member && s.Member != app.SystemMember {
		return nil, runs.NoSuchRun(id)
	}
	return run, err
}

func (s *Session) jobsGet(_ context.Context, args jsonobject.Object) (answer []byte, err error) {
	err = s.DB.Read(func(tx database.Tx) error {
		run, err := s.reach(tx, args)
		if err != nil {
			return err
		}
		result, err := runs.GetDetail(tx, run.ID, runs.Result)
		answer = fmt.Appendf(nil, `{"error":%s,"result":%s,"status":%q}`, cmp.Or(run.Error, "null"), cmp.Or(string(result.Data), "null"), run.Status)
		return err
	})
	return answer, err
}

func (s *Session) jobsSignal(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	name, err := args.String("name")
	if err != nil {
		return nil, err
	}
	return s.once(ctx, "jobs_signal", args, func(tx database.Tx) ([]byte, error) {
		run, err := s.reach(tx, args)
		if err == nil {
			err = s.Jobs.Signal(tx, run, name, args.Value("payload"))
		}
		return []byte("null"), err
	})
}

func (s *Session) emit(ctx context.Context, args jsonobject.Object) ([]byte, error) {
	event, err := args.String("event")
	if err := cmp.Or(s.checkJobs(), err); err != nil {
		return nil, err
	}
	return s.once(ctx, "emit", args, func(tx database.Tx) ([]byte, error) {
		ids, err := s.Jobs.Emit(tx, s.Authority, event, args.Value("payload"))
		if err != nil {
			return nil, err
		}
		return encode(map[string]any{"runs": append([]string{}, ids...)})
	})
}
