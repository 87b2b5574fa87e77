package install

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOnlyPinnedRequirementsReachPip(t *testing.T) {
	const refused = "refused"
	for text, want := range map[string]string{
		"": "",
		"\ufeffa==1\r\n\r\n# note\r\nb_c[x, y] == 2.0.post1+cpu  # via a":                    "a==1\nb_c[x, y] == 2.0.post1+cpu\n",
		"\xff\xfea\x00=\x00=\x001\x00\r\x00\n\x00":                                           "a==1\n", // As PowerShell saves `pip freeze`.
		"a==1 ; sys_platform == 'win32' \\\n    --hash=sha256:0a \\\n    --hash=sha256:1b\n": "a==1 ; sys_platform == 'win32' --hash=sha256:0a --hash=sha256:1b\n",
		"# note\ra==1\r": "a==1\n",
		"a":              refused, "a>=1": refused, "-e .": refused, ".": refused, "-r other.txt": refused, "--no-binary :all:": refused,
		"--index-url https://example.invalid": refused, "a @ https://example.invalid/a.tar.gz": refused,
		"a==1 --global-option=x": refused, "a==1 ; os_name == 'x' --no-binary a": refused, "a==1.tar.gz": refused,
		"a==${HOME}": refused, "a==1\r--no-binary=:all:": refused, "a==1 \\\n--no-binary a": refused,
	} {
		path := filepath.Join(t.TempDir(), "requirements.txt")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := readRequirements(path)
		if err != nil && strings.Contains(err.Error(), "is not NAME==VERSION") {
			got = refused
		}
		if got != want {
			t.Errorf("%q gave %q, %v; want %q", text, got, err, want)
		}
	}
}
