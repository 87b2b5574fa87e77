package app

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Static is the files of static_dir that the door would serve, by their paths there. Once read it never changes.
type Static struct {
	Files  map[string][]byte
	Digest string
}

// IsHidden reports whether a clean path, which begins with a slash, is one that is never served.
func IsHidden(name string) bool {
	return strings.Contains(strings.TrimPrefix(name, "/.well-known"), "/.")
}

// ReadStatic takes a snapshot of a folder, which need not exist.
func ReadStatic(dir, dataDir string, maxBytes int64) (*Static, error) {
	s, hash := &Static{Files: map[string][]byte{}}, sha256.New()
	root, dataDir, entries := RealPath(dir), RealPath(dataDir), 0
	var walk func(name string, trail []string) error
	walk = func(name string, trail []string) error {
		source := RealPath(filepath.Join(root, name))
		info, err := os.Stat(source)
		switch entries++; {
		case dir == "" || err != nil || IsHidden(name) || !Within(root, source) || Within(dataDir, source) || slices.Contains(trail, source):
			return nil
		case entries > maxEntries || info.Size() > maxBytes:
			return fmt.Errorf("%s is over %d files or limits.program_bytes; move large files elsewhere, or raise the limit in plugin.toml", dir, maxEntries)
		case info.Mode().IsRegular():
			data, err := os.ReadFile(source)
			s.Files[name[1:]], maxBytes = data, maxBytes-int64(len(data))
			fmt.Fprintf(hash, "%q %x\n", name, sha256.Sum256(data))
			return err
		case !info.IsDir():
			return nil
		}
		children, err := os.ReadDir(source)
		for i := 0; i < len(children) && err == nil; i++ {
			err = walk(name+"/"+children[i].Name(), append(slices.Clip(trail), source))
		}
		return err
	}
	err := walk("", nil)
	s.Digest = fmt.Sprintf("static-%x", hash.Sum(nil))
	return s, err
}
