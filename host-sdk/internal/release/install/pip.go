package install

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/tierhost/tierhost/internal/usertext"
)

// pythonDir is where the Python tier looks for the packages that a program brings.
const pythonDir = "site-packages"

var (
	joinLines  = strings.NewReplacer("\\\r\n", " ", "\\\n", " ", "\\\r", " ", "\r", "\n")
	pipComment = regexp.MustCompile(`(^|\s)#.*`)
	// pinned matches NAME[EXTRAS]==VERSION, then any marker, then any hashes.
	pinned = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*(\[[\w., -]*\])? ?== ?[\w.+!]+` +
		`( ?;( ?[\w"'.<>=!~()*][\w"'.<>=!~()*-]*)+)?( --hash[= ]\w+:[0-9a-f]+)*$`)
	archiveName = regexp.MustCompile(`(?i)\.(zip|whl|tar|t[gbxl]z|gz|bz2|xz|lz|lzma)\b`)
)

func (i installer) python(ctx context.Context) error {
	lockfile := i.find("requirements.lock", "requirements.txt")
	if lockfile == "" {
		if other := i.find("uv.lock", "poetry.lock", "Pipfile.lock", "pdm.lock"); other != "" {
			return fmt.Errorf("%s cannot be used; export it to requirements.txt, and commit that", i.display(other))
		}
		return nil
	}
	requirements, err := readRequirements(lockfile)
	if err != nil {
		return fmt.Errorf("%s: %w", i.display(lockfile), err)
	}
	if requirements == "" {
		return nil
	}
	python, err := i.tiers.Runtime(ctx, "python")
	if err != nil {
		return err
	}
	target, checked := filepath.Join(i.AppDir, pythonDir), filepath.Join(filepath.Dir(i.Root), "requirements.txt")
	if err := os.RemoveAll(target); err != nil {
		return err
	}
	if err := os.WriteFile(checked, []byte(requirements), 0o600); err != nil {
		return err
	}
	// Installing a wheel runs none of its code. Its own requirements could name a source package, whose build does.
	err = i.runner.Run(ctx, io.Discard, python, "-I", "-m", "pip", "install", "--only-binary=:all:", "--no-deps",
		"--no-compile", "--no-input", "--disable-pip-version-check", "--target", target, "--requirement", checked)
	if err != nil {
		return err
	}
	// These .pyc files are the same in every build. A file that does not compile is left for the op that imports it.
	_ = i.runner.Run(ctx, io.Discard, python, "-I", "-m", "compileall", "-qq", "--invalidation-mode=unchecked-hash", "-s", i.AppDir, target)
	return ctx.Err()
}

// readRequirements returns a file's requirements, one on each line. It refuses options, URLs and paths, any of which
// could make pip build a package.
func readRequirements(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(usertext.NewReader(file), maxLockfileBytes))
	if err != nil {
		return "", err
	}
	var requirements strings.Builder
	for line := range strings.Lines(joinLines.Replace(string(text))) {
		line = strings.Join(strings.Fields(pipComment.ReplaceAllString(line, "")), " ")
		if line == "" {
			continue
		}
		_, version, _ := strings.Cut(line, "==")
		if !pinned.MatchString(line) || archiveName.MatchString(version) {
			return "", fmt.Errorf("%.100q is not NAME==VERSION; list every package that way, as `pip freeze` does, "+
				"and set any index in the host's own pip configuration", line)
		}
		requirements.WriteString(line + "\n")
	}
	return requirements.String(), nil
}
