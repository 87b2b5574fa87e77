package main

import (
	"embed"
	"io/fs"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tierhost/tierhost/plugin/tiertest"
)

//go:embed testdata
var testdata embed.FS

var binDir string

func TestMain(m *testing.M) { tiertest.Main(m, &binDir, ".") }

func TestSuite(t *testing.T) {
	if exec.Command("perl", "-MJSON::PP", "-e", "1").Run() != nil {
		tiertest.Missing(t, "Perl with JSON::PP")
	}
	files, _ := fs.Sub(testdata, "testdata")
	tiertest.Run(t, tiertest.Suite{
		Binary: filepath.Join(binDir, "tier-perl"), Files: files, Entry: "main.pl", Broken: "my $a = 1;\nmy $b = ;\n",
	})
}
