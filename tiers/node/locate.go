package node

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/plugin/worker"
)

//go:embed locate.js
var locateScript string

// An installation is what locate.js says of a Node.
type installation struct {
	Path, Version   string
	RequiresModules bool
	MappedMB        int
}

// locate asks a Node about itself. Starting it is a quarter of the tier's own start, so the answer is kept, unless
// name is a shim, which may choose another Node next time.
func locate(ctx context.Context, config plugin.Config, name string) (found installation, err error) {
	path, _ := exec.LookPath(name) // Ask reports the error.
	path = realPath(path)
	var stack syscall.Rlimit // MappedMB depends on it.
	_ = syscall.Getrlimit(syscall.RLIMIT_STACK, &stack)
	kept := noteAbout(path, locateScript, fmt.Sprint(stack.Cur))
	if text, err := os.ReadFile(string(kept)); err == nil && json.Unmarshal(text, &found) == nil && found.Path == path {
		return found, nil
	}
	if err = worker.Ask(ctx, config, name, []string{"--input-type=commonjs", "-e", locateScript}, &found); err == nil && found.Path == path {
		text, _ := json.Marshal(found) // It was decoded from JSON.
		kept.write(text)
	}
	return found, err
}

// A note is a file in the user's cache directory, or empty if there is no place for one.
type note string

// noteAbout names the note for a binary as it is now, and for all else that the note depends on.
func noteAbout(binary string, inputs ...string) note {
	dir, dirErr := os.UserCacheDir()
	info, err := os.Stat(binary)
	if dirErr != nil || err != nil {
		return ""
	}
	inode := info.Sys().(*syscall.Stat_t).Ino
	key := sha256.Sum256(fmt.Appendf(nil, "%q %d %d %d %q", binary, inode, info.Size(), info.ModTime().UnixNano(), inputs))
	return note(filepath.Join(dir, "tierhost", fmt.Sprintf("node-%x", key[:16])))
}

func (n note) write(text []byte) {
	if n != "" && os.MkdirAll(filepath.Dir(string(n)), 0o700) == nil {
		_ = os.WriteFile(string(n), text, 0o600) // Without it, the next start does the work again.
	}
}
