package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestSeatbeltGetsResolvedPathsAsParameters(t *testing.T) {
	dir := resolve([]string{t.TempDir()})[0]
	awkward, link := filepath.Join(dir, `a") (allow default) ("`), filepath.Join(dir, "link")
	if os.Mkdir(awkward, 0o700) != nil || os.Symlink(awkward, link) != nil {
		t.Fatal("cannot make the folders")
	}
	args := seatbeltArgs(Policy{Write: []string{link}}, "/absent")
	profile := args[len(args)-1]
	if !slices.Equal(args[:3], []string{"-D", "PATH_0=" + awkward, "-p"}) ||
		!strings.HasPrefix(profile, "(version 1)\n(deny default)\n") ||
		!strings.HasSuffix(profile, "(allow file-read* file-write* file-map-executable (subpath (param \"PATH_0\")))\n") ||
		strings.Contains(profile, "allow default") {
		t.Errorf("got %q", args)
	}
}
