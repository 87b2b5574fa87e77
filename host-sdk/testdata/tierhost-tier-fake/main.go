// A tier that answers every call with its pid, or misbehaves as env.MODE in its settings says.
package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/tierhost/tierhost/plugin"
)

type fake struct{ mode string }

func (f *fake) Start(_ context.Context, config plugin.Config) (plugin.Info, error) {
	f.mode = config.Env["MODE"]
	return plugin.Info{Runtime: "/fake", Sandboxed: f.mode != "unconfined", SandboxGaps: []string{"roam"}}, nil
}

func (f *fake) Load(context.Context, plugin.Program) (plugin.Loaded, error) {
	return plugin.Loaded{}, nil
}
func (f *fake) Unload(context.Context, string) error { return nil }

func (f *fake) Run(ctx context.Context, call plugin.Call, host plugin.Host) (plugin.Result, error) {
	switch {
	case call.Kind == plugin.KindProbe && f.mode == "short-lived":
		time.AfterFunc(50*time.Millisecond, func() { os.Exit(9) })
		fallthrough
	case call.Kind == plugin.KindProbe && f.mode != "wrong":
		return plugin.Result{Value: call.Input}, nil
	case f.mode == "scarce":
		host.Waiting(true) // No worker ever comes.
		<-ctx.Done()
		return plugin.Result{}, ctx.Err()
	case call.Op == "crash":
		_, _ = host.Call(ctx, "call", []byte(`{"name":"meet"}`))
		plugin.Logger().Info("first words\n" + `{"@message":1}` + "\n" + strings.Repeat("noise\n", 100_000))
		panic("last words")
	case call.Op == "spin":
		// The host call comes after the run has ended.
		<-ctx.Done()
		_, err := host.Call(context.Background(), "call", []byte(`{"name":"meet"}`))
		host.Log([]byte(fmt.Sprint(err)))
	case call.Op == "whoami":
		return plugin.Result{Value: fmt.Appendf(nil, "%q", strings.Join(os.Environ(), " "))}, nil
	}
	return plugin.Result{Value: fmt.Append(nil, os.Getpid())}, nil
}

func main() { plugin.Serve(&fake{}) }
