package node

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/plugin/worker"
)

var (
	//go:embed addon/fork.c
	addonSource []byte
	//go:embed addon/selftest.js
	selfTest []byte
)

const selfTestTimeout = 5 * time.Second

// prepareFork sets l.addon, or says why this Node cannot be forked. An addon that has passed its self-test is
// cached for the next start.
func (l *Language) prepareFork(ctx context.Context, config plugin.Config, runtime worker.Runtime) error {
	if !worker.CanFork {
		return errors.New("only Linux can confine a forked process")
	}
	var cachePath string
	if dir, err := os.UserCacheDir(); err == nil {
		forkScript, _ := harness.ReadFile("harness/fork.js") // It is embedded.
		key := sha256.Sum256(slices.Concat(addonSource, forkScript, selfTest, []byte(runtime.Path+runtime.Version)))
		cachePath = filepath.Join(dir, "tierhost", fmt.Sprintf("fork-%x.node", key))
	}
	var err error
	if l.addon, err = os.ReadFile(cachePath); err == nil {
		return nil
	}
	addon, err := compileAddon(ctx, runtime, config.ScratchDir)
	if err != nil {
		return err
	}
	if err := testFork(ctx, &Language{addon}, config, runtime); err != nil {
		return fmt.Errorf("it failed its self-test on Node %s: %w", runtime.Version, err)
	}
	l.addon = addon
	// Without a cache it is built at each start.
	if cachePath != "" && os.MkdirAll(filepath.Dir(cachePath), 0o700) == nil {
		if staged := fmt.Sprint(cachePath, ".", os.Getpid()); os.WriteFile(staged, addon, 0o600) == nil {
			_ = os.Rename(staged, cachePath)
		}
	}
	return nil
}

func compileAddon(ctx context.Context, runtime worker.Runtime, scratchDir string) ([]byte, error) {
	headers := filepath.Join(runtime.Path, "../../include/node")
	if !exists(filepath.Join(headers, "node_api.h")) {
		return nil, fmt.Errorf("its addon needs Node's headers in %s; install them (on Debian, libnode-dev)", headers)
	}
	if _, err := exec.LookPath("cc"); err != nil {
		return nil, errors.New("its addon needs a C compiler; install one as cc")
	}
	dir := filepath.Join(scratchDir, "addon")
	defer os.RemoveAll(dir)
	if err := worker.WriteFiles(dir, []plugin.File{{Path: "fork.c", Data: addonSource}}); err != nil {
		return nil, err
	}
	cc := exec.CommandContext(ctx, "cc", "-O1", "-shared", "-fPIC", "-I", headers, "-o", "fork.node", "fork.c")
	cc.Dir, cc.Env = dir, append(os.Environ(), "TMPDIR="+dir)
	if output, err := cc.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("its addon does not compile (%v): %.1000s", err, output)
	}
	return os.ReadFile(filepath.Join(dir, "fork.node"))
}

func testFork(ctx context.Context, candidate *Language, config plugin.Config, runtime worker.Runtime) error {
	ctx, cancel := context.WithTimeoutCause(ctx, selfTestTimeout, errors.New("a child hung"))
	defer cancel()
	config.AppDir = config.ScratchDir // The app's own settings must not affect the test.
	program := plugin.Program{Entry: "selftest.js", Files: []plugin.File{{Path: "selftest.js", Data: selfTest}}}
	return worker.Try(ctx, candidate, config, runtime, program, func(call func(op string) ([]byte, error)) error {
		var drawn []string
		for range 2 {
			var values []string
			result, err := call("draw")
			if err := cmp.Or(err, json.Unmarshal(result, &values)); err != nil {
				return err
			}
			if slices.ContainsFunc(values, func(value string) bool { return slices.Contains(drawn, value) }) {
				return fmt.Errorf("two children share random state: %v, %v", drawn, values)
			}
			drawn = values
		}
		if _, err := call("exit"); err == nil || !strings.Contains(err.Error(), "exited with status 7") {
			return fmt.Errorf("a child could not exit: %v", err)
		}
		return nil
	})
}
