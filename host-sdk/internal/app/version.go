package app

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/tierhost/tierhost/plugin"
)

// A Version is a manifest and a program together. A run uses one version from start to end.
type Version struct {
	Manifest *Manifest
	Program  *Program
}

// ID returns a hash of the manifest and the files.
func (v Version) ID() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(v.Manifest.digest+v.Program.Digest)))
}

// Files returns the version's files by their paths in the app.
func (v Version) Files() map[string][]byte {
	files := map[string][]byte{ManifestName: v.Manifest.text}
	for _, file := range v.Program.Files {
		files["server/"+file.Path] = file.Data
	}
	for _, file := range v.Program.Project {
		files[file.Path] = file.Data
	}
	return files
}

// WithProject returns the version with the files beside server/ that its tier reads.
func (v Version) WithProject(project []plugin.File) Version {
	program := &Program{Entry: v.Program.Entry, Connections: v.Program.Connections, Files: slices.Clone(v.Program.Files), Project: project}
	program.seal()
	return Version{v.Manifest, program}
}

// PackageSetFile is the project file in which a release's version names the packages that it holds. So they are part
// of its ID, and a run finishes with the packages that it began with.
const PackageSetFile = ".tierhost/packages"

// PackageSet returns the digest of the packages that come with the program, or "".
func (p *Program) PackageSet() string {
	for _, file := range p.Project {
		if file.Path == PackageSetFile {
			return string(file.Data)
		}
	}
	return ""
}

// A Release is a version that a host serves in place of a working tree.
type Release struct {
	Number int // 0 for none.
	Version
	Static *Static
	Commit string // The git commit that it was built from, or "".
	Behind string // If another release is active, the reason that this one is still served.
}

// RestoreVersion is the reverse of [Version.Files].
func RestoreVersion(files map[string][]byte) (Version, error) {
	manifest, problems, _ := parseManifest(files[ManifestName])
	if len(problems) > 0 {
		return Version{}, fmt.Errorf("its stored program is missing or unreadable (%v)", problems[0])
	}
	program := newProgram(manifest)
	for path, data := range files {
		if name, ok := strings.CutPrefix(path, "server/"); ok {
			program.Files = append(program.Files, plugin.File{Path: name, Data: data})
		} else if path != ManifestName {
			program.Project = append(program.Project, plugin.File{Path: path, Data: data})
		}
	}
	program.seal()
	return Version{manifest, program}, nil
}

// newProgram returns a program that has no files yet.
func newProgram(manifest *Manifest) *Program {
	return &Program{Entry: manifest.Entry, Connections: len(manifest.Connections) > 0}
}

// seal sorts the files and sets the digest.
func (p *Program) seal() {
	for _, files := range [][]plugin.File{p.Files, p.Project} {
		slices.SortFunc(files, func(a, b plugin.File) int { return strings.Compare(a.Path, b.Path) })
	}
	hash := sha256.New()
	fmt.Fprintf(hash, "%q\n", p.Entry)
	if p.Connections {
		fmt.Fprintln(hash, "connections")
	}
	for _, file := range p.Project {
		fmt.Fprintf(hash, "project %q %q\n", file.Path, file.Data)
	}
	for _, file := range p.Files {
		fmt.Fprintf(hash, "%q %d\n", file.Path, len(file.Data))
		hash.Write(file.Data)
	}
	p.Digest = fmt.Sprintf("%x", hash.Sum(nil))
}
