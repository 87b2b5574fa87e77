// Command tierhost-tier-perl is a third tier, built only on the public packages:
//
//	go build -o tierhost-tier-perl ./examples/tier-perl
package main

import (
	"cmp"
	"context"
	_ "embed"
	"os"
	"path/filepath"

	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/plugin/worker"
)

//go:embed harness.pl
var harness []byte

type perl struct{}

func (perl) Locate(ctx context.Context, config plugin.Config) (worker.Runtime, error) {
	const script = `print encode_json({path => $^X, version => sprintf("%vd", $^V), readPaths => \@INC})`
	var runtime worker.Runtime
	err := worker.Ask(ctx, config, cmp.Or(config.Runtime, "perl"), []string{"-MJSON::PP", "-e", script}, &runtime)
	return runtime, err
}

// Build compiles nothing ahead, since compiling Perl runs its BEGIN blocks.
func (perl) Build(_ context.Context, job worker.Job) (worker.Plan, error) {
	path := filepath.Join(job.Dir, "harness.pl")
	return worker.Plan{Args: []string{path, job.Program.Entry}}, os.WriteFile(path, harness, 0o600)
}

func main() { worker.Serve(perl{}) }
