package tier

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"

	"github.com/tierhost/tierhost/plugin"
)

// Install checks that source is a tier that this host can talk to, and then puts it in dir atomically.
// It returns the new path.
//
// The staged copy is run before it is renamed, which requires closing it first. That rules out renameio, whose
// pending file stays open until the rename.
func Install(ctx context.Context, source, name, dir, socketDir string) (string, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	staged, _, err := copyBinary(source, dir)
	if err != nil {
		return "", err
	}
	var process *plugin.Process
	if err = checkTrust(staged); err == nil {
		process, _, err = launch(ctx, staged, socketDir, socketDir, hclog.NewNullLogger())
	}
	if err != nil {
		return "", errors.Join(err, os.Remove(staged))
	}
	process.Close()
	installed := filepath.Join(dir, BinaryPrefix+name)
	if err := os.Rename(staged, installed); err != nil {
		return "", errors.Join(err, os.Remove(staged))
	}
	return installed, nil
}
