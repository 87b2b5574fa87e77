package node

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/evanw/esbuild/pkg/api"
)

// standInNamespace holds stand-ins for what Node loads itself. A path there is a
// module's name and a suffix, which also tells esbuild the stand-in's own format.
const (
	standInNamespace = "tierhost-external"
	requiredSuffix   = "!required.cjs"
	awaitedSuffix    = "!awaited.mjs"
)

var loaders = map[string]api.Loader{
	".js": api.LoaderJS, ".cjs": api.LoaderJS, ".mjs": api.LoaderJS, ".jsx": api.LoaderJSX,
	".ts": api.LoaderTS, ".cts": api.LoaderTS, ".mts": api.LoaderTS, ".tsx": api.LoaderTSX,
	".json": api.LoaderJSON, ".txt": api.LoaderText,
}

// These may match within a string. Code is then left in place that could have been bundled.
var (
	computedRequire = regexp.MustCompile(`require\s*\(\s*([^'"\s)]|'[^']*'\s*[^\s)]|"[^"]*"\s*[^\s)])|require\.resolve|createRequire|=\s*require\s*[;,}\n]`)
	computedImport  = regexp.MustCompile(`import\s*\(\s*([^'"\s)]|'[^']*'\s*[^\s),]|"[^"]*"\s*[^\s),])`)
	placeWords      = []string{"__dirname", "__filename", "import.meta"}
)

// resolving marks a lookup that a hook started, so that it does not meet the hook again.
type resolving struct{}

// hook decides what esbuild may read, since esbuild runs outside the sandbox.
func (b *bundler) hook(build api.PluginBuild) {
	build.OnResolve(api.OnResolveOptions{Filter: "^" + standInNamespace + ":"},
		func(args api.OnResolveArgs) (api.OnResolveResult, error) {
			path := strings.TrimPrefix(args.Path, standInNamespace+":")
			return api.OnResolveResult{Namespace: standInNamespace, Path: path}, nil
		})
	build.OnResolve(api.OnResolveOptions{Filter: `^[#.]`}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
		return b.resolveAcross(build, args), nil
	})
	build.OnResolve(api.OnResolveOptions{Filter: `^[^./]`}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
		return b.resolveMemberAlias(build, args), nil
	})
	if b.topLevelAwait {
		build.OnResolve(api.OnResolveOptions{Filter: `^[a-z_]`}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
			if args.PluginData == nil && resolve(build, args, args.ResolveDir).External {
				return api.OnResolveResult{Namespace: standInNamespace, Path: args.Path + requiredSuffix}, nil
			}
			return api.OnResolveResult{}, nil
		})
	}
	build.OnLoad(api.OnLoadOptions{Filter: ".", Namespace: standInNamespace},
		func(args api.OnLoadArgs) (api.OnLoadResult, error) {
			if path, isAwaited := strings.CutSuffix(args.Path, awaitedSuffix); isAwaited {
				return script("await __tierhost.preload(" + quote(path) + ")"), nil
			}
			path := strings.TrimSuffix(args.Path, requiredSuffix)
			return script("module.exports = __tierhost.require(" + quote(path) + ")"), nil
		})
	build.OnLoad(api.OnLoadOptions{Filter: ".", Namespace: "file"}, func(args api.OnLoadArgs) (api.OnLoadResult, error) {
		return b.load(args.Path)
	})
}

func resolve(build api.PluginBuild, args api.OnResolveArgs, dir string) api.ResolveResult {
	return build.Resolve(args.Path, api.ResolveOptions{
		Kind: args.Kind, Importer: args.Importer, ResolveDir: dir, PluginData: resolving{},
	})
}

// resolveAcross handles imports that cross the edge of server/, where the
// snapshot and the app's real folder meet. It leaves all others to esbuild.
func (b *bundler) resolveAcross(build api.PluginBuild, args api.OnResolveArgs) api.OnResolveResult {
	dir, server := args.ResolveDir, filepath.Join(b.appDir, "server")
	staysInside := args.Path[0] == '.' && b.isOwn(filepath.Join(dir, args.Path))
	if args.PluginData != nil || staysInside || withinAny(b.packages.roots, dir) {
		return api.OnResolveResult{}
	}
	if b.isOwn(dir) {
		dir = server + strings.TrimPrefix(dir, b.snapshot())
	}
	if args.Path[0] == '.' && !exists(filepath.Join(server, b.entry)) {
		// A release has the files that server/ imports from outside, and server/ itself only as the snapshot.
		args.Path, dir = filepath.Join(dir, args.Path), b.root
		if rest, inServer := strings.CutPrefix(args.Path, server+"/"); inServer {
			args.Path = filepath.Join(b.snapshot(), rest)
		}
	}
	found := resolve(build, args, dir)
	if len(found.Errors) > 0 || found.External {
		return api.OnResolveResult{}
	}
	rest, inServer := strings.CutPrefix(found.Path, realPath(server)+"/")
	if inServer && !withinAny(b.packages.roots, found.Path) {
		found.Path = filepath.Join(b.snapshot(), rest)
	}
	return api.OnResolveResult{Path: found.Path}
}

// resolveMemberAlias applies the tsconfig.json of a workspace member, since esbuild has only the app's.
func (b *bundler) resolveMemberAlias(build api.PluginBuild, args api.OnResolveArgs) api.OnResolveResult {
	if args.PluginData != nil || args.Namespace != "file" {
		return api.OnResolveResult{}
	}
	if config := b.tsconfigs.ofMember(args.Importer); config != nil {
		for _, args.Path = range config.candidates(args.Path) {
			if found := resolve(build, args, args.ResolveDir); len(found.Errors) == 0 {
				return api.OnResolveResult{Path: found.Path}
			}
		}
	}
	return api.OnResolveResult{}
}

// load gives esbuild a file, by its real path, or a stand-in for it.
func (b *bundler) load(path string) (api.OnLoadResult, error) {
	if refusal := b.refusal(path); refusal != nil {
		return api.OnLoadResult{Errors: []api.Message{*refusal}}, nil
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return api.OnLoadResult{}, fmt.Errorf("%s is not a regular file", b.display(path))
	}
	source, err := os.ReadFile(path)
	if err != nil {
		return api.OnLoadResult{}, err
	}
	loader, known := loaders[filepath.Ext(path)]
	if !known || b.isLeftInPlace(path) {
		b.note(path, false, !known && !b.isOwn(path))
		return b.standIn(path, source), nil
	}

	contents := string(source)
	if loader != api.LoaderJSON && loader != api.LoaderText {
		usesPlace, computesImport := placeUse(source, loader)
		b.note(path, true, computesImport || usesPlace && !b.isOwn(path))
		b.checkParity(path, loader, source)
		if member := b.tsconfigs.ofMember(path); member != nil && needsCompiling(path) {
			contents, loader = b.transform(path, contents, loader, member)
		} else if usesPlace {
			contents, loader = b.transform(path, contents, loader, b.tsconfigs.app)
		}
	} else {
		b.note(path, true, false)
	}
	return api.OnLoadResult{Contents: &contents, Loader: loader}, nil
}

// placeUse reports whether code looks at its own place on disk, and whether it imports by a computed name.
func placeUse(source []byte, loader api.Loader) (usesPlace, computesImport bool) {
	look := func(code []byte) (bool, bool) {
		return slices.ContainsFunc(placeWords, func(word string) bool { return bytes.Contains(code, []byte(word)) }),
			computedRequire.Match(code) || computedImport.Match(code)
	}
	usesPlace, computesImport = look(source)
	if usesPlace || computesImport {
		// The match may be in a comment, so look again without comments.
		bare := api.Transform(string(source), api.TransformOptions{
			Loader: loader, MinifyWhitespace: true, LegalComments: api.LegalCommentsNone,
		})
		if len(bare.Errors) == 0 {
			return look(bare.Code)
		}
	}
	return usesPlace, computesImport
}

func (b *bundler) refusal(path string) *api.Message {
	switch {
	case b.isOwn(path):
		return nil
	case b.job.Program.Parity:
		return refuse("the hosted platform imports only Node's modules, tierhost and the files in server/, not "+b.display(path),
			"copy the code into server/, or turn parity off")
	case b.isHidden(path):
		return refuse(b.display(path)+" is in the host's data directory", "reach data through ctx")
	case withinAny(b.packages.roots, path) || withinAny(b.readPaths, path):
		return nil
	}
	return refuse(b.display(path)+" is outside server/, the app's packages and read_paths",
		"move it into server/, declare its package in package.json, or add it to read_paths under [tiers.node] in plugin.toml")
}

// note records that a pass read a file, and whether the file depends on its location on disk.
func (b *bundler) note(path string, bundled, tied bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if bundled && !b.isOwn(path) {
		b.read[path] = true
	}
	if tied {
		b.tied[b.ownerOf(path)] = true
	}
}

// ownerOf gives a file's key in inPlace.
func (b *bundler) ownerOf(path string) string {
	if b.isOwn(path) {
		return b.snapshot()
	}
	return b.packages.packageOf(path)
}

func (b *bundler) isLeftInPlace(path string) bool {
	owner := b.ownerOf(path)
	return nodeCanLoad(path) && (b.inPlace[owner] || b.allInPlace && owner != "" && owner != b.snapshot())
}

func nodeCanLoad(path string) bool {
	loader, known := loaders[filepath.Ext(path)]
	return !known || loader == api.LoaderJS || loader == api.LoaderJSON
}

func needsCompiling(path string) bool {
	return !nodeCanLoad(path) && loaders[filepath.Ext(path)] != api.LoaderText
}

// runPath is where a worker finds a file: its own are relative to its copy.
func (b *bundler) runPath(path string) string { return strings.TrimPrefix(path, b.snapshot()+"/") }

// standIn returns a module that makes Node load the file when the program asks for it.
func (b *bundler) standIn(path string, source []byte) api.OnLoadResult {
	load := "__tierhost.load(" + quote(b.runPath(path)) + ")"
	if loaders[filepath.Ext(path)] != api.LoaderJS || b.isOwn(path) || !inModuleScope(path) && !isESModule(source) {
		return script("module.exports = " + load)
	}
	code := "export * from " + quote(standInNamespace+":"+path+requiredSuffix) + ";"
	if exportsModuleExports.Match(source) {
		return script(code + "const value = " + load + `; export { value as default, value as "module.exports" };`)
	}
	code += "export default " + load + ".default;"
	if b.topLevelAwait {
		code = "import " + quote(standInNamespace+":"+path+awaitedSuffix) + ";" + code
	}
	return script(code)
}

// inModuleScope reports whether a file is an ES module by its name or by its package, whatever it holds.
func inModuleScope(path string) bool {
	if filepath.Ext(path) != ".js" {
		return filepath.Ext(path) == ".mjs"
	}
	for dir := filepath.Dir(path); dir != filepath.Dir(dir) && filepath.Base(dir) != modulesDirName; dir = filepath.Dir(dir) {
		if text, err := os.ReadFile(filepath.Join(dir, "package.json")); err == nil {
			var scope struct{ Type string }
			return json.Unmarshal(text, &scope) == nil && scope.Type == "module"
		}
	}
	return false
}

func script(contents string) api.OnLoadResult {
	return api.OnLoadResult{Contents: &contents, Loader: api.LoaderJS}
}

// transform compiles a file by a tsconfig.json, and gives it its own __dirname, __filename and import.meta.
// A file that does not parse is left for the build to report.
func (b *bundler) transform(path, source string, loader api.Loader, config *tsconfig) (string, api.Loader) {
	meta := "__tierhost.files._" + hex.EncodeToString([]byte(b.runPath(path)))
	result := api.Transform(source, api.TransformOptions{
		Loader:      loader,
		TsconfigRaw: config.forEsbuild,
		Sourcefile:  filepath.Base(path),
		Sourcemap:   api.SourceMapInline,
		Define:      map[string]string{"import.meta": meta, "__dirname": meta + ".dirname", "__filename": meta + ".filename"},
	})
	if len(result.Errors) > 0 {
		return source, loader
	}
	if loader == api.LoaderTS || loader == api.LoaderTSX {
		return string(result.Code), api.LoaderTS // It may still export a type from another file, which only TypeScript may.
	}
	return string(result.Code), api.LoaderJS
}

func isESModule(source []byte) bool {
	result := api.Build(api.BuildOptions{Stdin: &api.StdinOptions{Contents: string(source)}, Metafile: true})
	return strings.Contains(result.Metafile, `"format": "esm"`) || strings.Contains(result.Metafile, `"format":"esm"`)
}
