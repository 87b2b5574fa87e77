// Package gittest serves a real git repository on loopback, with git's own HTTP back end, and packages beside it.
package gittest

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

// Token is what the repository takes as the password of any user.
const Token = "s3cret-git-token"

// A Repo is a repository on a server, and a working tree that pushes to it.
type Repo struct {
	URL string
	// Dir is the working tree, on the branch main.
	Dir string
	// IsDown makes the server answer 503, and Hangs makes it not answer.
	IsDown, Hangs atomic.Bool
	// Requests counts those for the repository.
	Requests atomic.Int64

	t        testing.TB
	server   string
	packages string
}

// Start returns an empty repository that needs [Token]. It calls missing, which must end the test, if git is not installed.
func Start(t testing.TB, missing func(testing.TB, string)) *Repo {
	program, err := exec.LookPath("git")
	if err != nil {
		missing(t, "git")
	}
	root := t.TempDir()
	r := &Repo{t: t, Dir: t.TempDir(), packages: t.TempDir()}
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{
		"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=test", "GIT_CONFIG_NOSYSTEM=1",
	}}
	mux := http.NewServeMux()
	mux.Handle("/packages/", http.StripPrefix("/packages", http.FileServer(http.Dir(r.packages))))
	mux.HandleFunc("/app.git/", func(w http.ResponseWriter, request *http.Request) {
		r.Requests.Add(1)
		switch _, password, _ := request.BasicAuth(); {
		case r.Hangs.Load():
			<-request.Context().Done()
		case r.IsDown.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case password != Token:
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			backend.ServeHTTP(w, request)
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	r.server, r.URL = server.URL, server.URL+"/app.git"
	r.Git("init", "--quiet", "--bare", filepath.Join(root, "app.git"))
	r.Git("init", "--quiet", "--initial-branch=main")
	r.Git("remote", "add", "origin", strings.Replace(r.URL, "://", "://ada:"+Token+"@", 1))
	return r
}

// Git runs git in the working tree, and returns what it printed.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir, cmd.Env = r.Dir, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %v: %v\n%s", args, err, output)
	}
	return strings.TrimSpace(string(output))
}

// Push commits all that is in the working tree, with any more flags for git commit, pushes it even if that rewrites the
// branch, and returns the commit.
func (r *Repo) Push(flags ...string) string {
	r.t.Helper()
	r.Git("add", "--all", "--force")
	r.Git(append([]string{"commit", "--quiet", "--allow-empty", "--message=A change"}, flags...)...)
	r.Git("push", "--quiet", "--force", "origin", "HEAD")
	return r.Git("rev-parse", "HEAD")
}

// PackagesURL is the folder in which the server has the packages.
func (r *Repo) PackagesURL() string { return r.server + "/packages/" }

// PublishNode serves a Node package, and returns the package.json and package-lock.json of an app that depends on it.
// manifest is the rest of the package's own package.json.
func (r *Repo) PublishNode(name, version, source, manifest string) (project, lockfile string) {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	var err error
	for file, text := range map[string]string{
		"index.js": source, "package.json": fmt.Sprintf(`{%s"name": %q, "version": %q}`, manifest, name, version),
	} {
		err = errors.Join(err, archive.WriteHeader(&tar.Header{Name: "package/" + file, Size: int64(len(text)), Mode: 0o644}))
		_, writeErr := archive.Write([]byte(text))
		err = errors.Join(err, writeErr)
	}
	r.check(errors.Join(err, archive.Close(), compressed.Close()))
	file, sum := name+"-"+version+".tgz", sha512.Sum512(packed.Bytes())
	r.check(os.WriteFile(filepath.Join(r.packages, file), packed.Bytes(), 0o600))
	dependencies := fmt.Sprintf(`"dependencies": {%q: %q}`, name, version)
	return "{" + dependencies + "}", fmt.Sprintf(`{"lockfileVersion": 3, "packages": {"": {%s},
		"node_modules/%s": {"version": %q, "resolved": %q, "integrity": "sha512-%s", "hasInstallScript": true}}}`,
		dependencies, name, version, r.PackagesURL()+file, base64.StdEncoding.EncodeToString(sum[:]))
}

// PublishWheel serves a Python package with those files.
func (r *Repo) PublishWheel(name, version string, files map[string]string) {
	info := name + "-" + version + ".dist-info/"
	files[info+"METADATA"] = fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n", name, version)
	files[info+"WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
	record := info + "RECORD,,\n"
	for file := range files {
		record += file + ",,\n"
	}
	files[info+"RECORD"] = record
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for file, text := range files {
		w, err := archive.Create(file)
		r.check(err)
		_, err = w.Write([]byte(text))
		r.check(err)
	}
	r.check(archive.Close())
	r.check(os.WriteFile(filepath.Join(r.packages, name+"-"+version+"-py3-none-any.whl"), packed.Bytes(), 0o600))
}

func (r *Repo) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}
