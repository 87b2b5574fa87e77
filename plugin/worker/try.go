package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/plugin"
)

const (
	selfTestTimeout = 6 * time.Second
	selfTestMB      = 512
)

// Try loads a program that the tier supplies, confines it like an app's, and passes use a function that calls its
// ops. It is meant for a self-test in [Language.Locate].
func Try(
	ctx context.Context, language Language, config plugin.Config, runtime Runtime, source plugin.Program,
	use func(call func(op string) ([]byte, error)) error,
) error {
	t := &tier{language: language, log: plugin.Logger(), config: config, runtime: runtime}
	return t.try(ctx, source, use)
}

func (t *tier) try(ctx context.Context, source plugin.Program, use func(call func(op string) ([]byte, error)) error) error {
	t.config.Pool, t.programs = 0, map[string]*program{}
	defer t.close()
	if _, err := t.Load(ctx, source); err != nil {
		return err
	}
	return use(func(op string) ([]byte, error) {
		call := plugin.Call{ProgramID: source.ID, Kind: plugin.KindOp, Op: op, MaxMessageBytes: maxControlBytes}
		result, err := t.Run(ctx, call, plugin.NoHost{})
		return result.Value, err
	})
}

// proveRewind says why the tier's workers cannot be rewound, or returns nil.
func (t *tier) proveRewind(ctx context.Context) error {
	source := t.runtime.RewindTest
	if !CanFork || !t.runtime.Forks || source == nil {
		return errors.New("that needs a fork server which supports it")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, selfTestTimeout, errors.New("a child hung"))
	defer cancel()
	test := &tier{language: t.language, log: hclog.NewNullLogger(), config: t.config, runtime: t.runtime, rewinds: true}
	// The app's packages and limits must not affect the test.
	test.config.AppDir, test.config.MemoryMB, test.config.Preload, test.config.OnlyPreload = t.config.ScratchDir, selfTestMB, nil, true
	err := test.try(ctx, *source, func(call func(op string) ([]byte, error)) error {
		return checkRewinds(test.programs[source.ID].supply.Load().rewinder, call)
	})
	if err != nil {
		return fmt.Errorf("it failed its self-test: %w", err)
	}
	return nil
}

func checkRewinds(r *rewinder, call func(op string) ([]byte, error)) error {
	if r == nil {
		return errors.New("the program was not planned for a fork server")
	}
	const visits = 3
	var drawn []string
	for range visits {
		var visit struct{ Found, Random []string }
		result, err := call("visit")
		r.busy.Wait() // After this, nothing else uses the rewinder.
		switch err := cmp.Or(r.failure, err, json.Unmarshal(result, &visit)); {
		case err != nil:
			return err
		case len(visit.Found) > 0:
			return fmt.Errorf("a call found what the one before had left: %v", visit.Found)
		case slices.ContainsFunc(visit.Random, func(value string) bool { return slices.Contains(drawn, value) }):
			return fmt.Errorf("two calls share random state: %v, %v", drawn, visit.Random)
		case len(r.tally.counts.Discarded) > 0:
			return fmt.Errorf("a harmless call was not rewound: %v", slices.Collect(maps.Keys(r.tally.counts.Discarded)))
		}
		drawn = append(drawn, visit.Random...)
	}
	_, err := call("spoil")
	if r.busy.Wait(); err == nil && r.tally.counts.Rewound != visits {
		return errors.New("a change to the kernel's state went unnoticed")
	}
	return err
}
