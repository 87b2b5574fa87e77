package capsule

import (
	"io/fs"
	"testing"
)

func FuzzPaths(f *testing.F) {
	for _, seed := range []string{"a/b.txt", " a ", "a//b", "../a", "a/./b", "/a", `a\b`, "a\x00", "a/ ", "\u0085a", "\xff", "..."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, path string) {
		clean, err := cleanPath(path)
		if again, _ := cleanPath(clean); err == nil && (!fs.ValidPath(clean) || clean == "." || again != clean || len(clean) > maxPathBytes) {
			t.Errorf("%q is taken as %q", path, clean)
		}
	})
}
