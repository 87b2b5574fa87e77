package worker

import (
	"context"

	"github.com/tierhost/tierhost/plugin"
)

// Try loads a program that the tier supplies, confines it like an app's, and passes use a function that calls its
// ops. It is meant for a self-test in [Language.Locate].
func Try(
	ctx context.Context, language Language, config plugin.Config, runtime Runtime, source plugin.Program,
	use func(call func(op string) ([]byte, error)) error,
) error {
	config.Pool = 0
	t := &tier{language: language, log: plugin.Logger(), config: config, runtime: runtime, programs: map[string]*program{}}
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
