package release

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"testing"

	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/plugin"
)

// An upload is refused with a code, or has only paths that stay inside.
func FuzzUpload(f *testing.F) {
	const manifest = `{"name": "a", "capabilities": {"server": {"entrypoint": "server/main.js", "ops": {}}}}`
	f.Add("app/server/main.js", "", `{"app_dir": ".", "files": [{"path": "a/b", "link": "../c"}]}`)
	f.Add("app/server/../../a", "", `{"app_dir": "..", "files": [{"path": "a", "size": -1}]}`)
	f.Add("chunks/e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855", "", `{"app_dir": "_app"}`)
	limits := &config.Load("", "", "").Settings.Limits
	spool, err := os.Create(filepath.Join(f.TempDir(), "spool"))
	if err != nil {
		f.Fatal(err)
	}
	defer spool.Close()
	f.Fuzz(func(t *testing.T, name, content, listing string) {
		var packed bytes.Buffer
		compressed, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
		a := &archiveWriter{Writer: tar.NewWriter(compressed)}
		a.addAll("", map[string][]byte{"app/terminus.json": []byte(manifest), neededEntry: []byte("[]"), listingEntry: []byte(listing)})
		a.add(name, []byte(content))
		_, _ = a.Close(), compressed.Close()
		d, err := readUpload(&packed, spool, limits)
		if err != nil {
			if plugin.AsError(err).Code == plugin.CodeInternal {
				t.Fatalf("%v has no code", err)
			}
			return
		}
		for _, file := range append(d.version.Program.Files, d.version.Program.Project...) {
			if !filepath.IsLocal(file.Path) {
				t.Fatalf("%q was accepted", file.Path)
			}
		}
	})
}
