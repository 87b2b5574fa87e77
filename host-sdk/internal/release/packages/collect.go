package packages

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/plugin"
)

// appFolder stands for each folder from a set's top down to the app, for packages that are installed above the app.
const appFolder = "_app"

var (
	// privateName matches what a package that is linked from its working tree may hold besides its code.
	privateName = regexp.MustCompile(`^\.(git|hg|svn|tierhost|npmrc|env|env\..*)$`)
	nativeName  = regexp.MustCompile(`\.(node|dylib|so(\.\d+)*)$`)
)

// A found is an entry with the place that it comes from.
type found struct {
	entry
	source string // A file's real path, or for a link the real path that it leads to.
	isLink bool
}

type collector struct {
	at      app.Location
	appDir  string
	budget  Budget
	entries map[string]*found // By their paths in the set.
	places  map[string]string // The path in the set of each real file and folder.
}

// Collect reads the files that the tiers have named. It returns nil if there are none.
func Collect(ctx context.Context, paths []plugin.PackagePath, at app.Location, limits *config.Limits) (*Set, error) {
	at.DataRoot = app.RealPath(at.DataRoot)
	c := &collector{
		at: at, appDir: appDirFor(paths), budget: Budget{Limits: limits},
		entries: map[string]*found{}, places: map[string]string{},
	}
	for _, path := range paths {
		if err := c.add(path); err != nil {
			return nil, err
		}
	}
	if err := c.resolveLinks(); err != nil || len(c.entries) == 0 {
		return nil, err
	}
	if err := c.hashFiles(ctx); err != nil {
		return nil, err
	}
	return c.set(), nil
}

// appDirFor returns a place for the app that is deep enough for all the paths.
func appDirFor(paths []plugin.PackagePath) string {
	depth := 0
	for _, p := range paths {
		for strings.HasPrefix(filepath.Clean(p.Path)+"/", strings.Repeat("../", depth+1)) {
			depth++
		}
	}
	return filepath.Clean(strings.Repeat(appFolder+"/", depth))
}

// mayRead keeps the host's data out of a release, and for a checkout all the host's files.
func (c *collector) mayRead(realPath string) bool {
	if root := c.at.Checkout.Root; root != "" {
		return app.Within(root, realPath)
	}
	return !app.Within(c.at.DataRoot, realPath)
}

func (c *collector) add(p plugin.PackagePath) error {
	top := filepath.Join(c.appDir, p.Path)
	if p.LinkTo != "" {
		target, _ := filepath.Rel(filepath.Dir(top), filepath.Join(c.appDir, p.LinkTo)) // Both are inside the set.
		return c.put(&found{entry: entry{Path: top, Link: target}})
	}
	source := app.RealPath(p.Source)
	return filepath.WalkDir(source, func(path string, item fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name := strings.TrimPrefix(path, source+"/")
		if !c.mayRead(path) || path != source && (privateName.MatchString(item.Name()) || slices.Contains(p.Skip, name)) {
			if item.IsDir() {
				return filepath.SkipDir
			}
			return nil
		}
		place := filepath.Join(top, strings.TrimPrefix(path, source))
		if item.Type()&fs.ModeSymlink != 0 {
			return c.put(&found{entry: entry{Path: place}, source: app.RealPath(path), isLink: true})
		}
		c.places[path] = place
		if item.IsDir() {
			return nil
		}
		return c.addFile(place, path, p.KeepTimes)
	})
}

func (c *collector) addFile(place, source string, keepTime bool) error {
	info, err := os.Stat(source)
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	file := &found{entry: entry{Path: place, Size: info.Size(), IsExecutable: info.Mode()&0o100 != 0}, source: source}
	if keepTime {
		file.ModTime = info.ModTime().Unix()
	}
	return c.put(file)
}

// put keeps the first entry for a path.
func (c *collector) put(f *found) error {
	if c.entries[f.Path] != nil {
		return nil
	}
	c.entries[f.Path] = f
	return c.budget.Add(f.Size)
}

// resolveLinks keeps the links within the set. One that leads to a file outside it becomes a copy, as for an installer
// that links to its cache. Any other is left out.
func (c *collector) resolveLinks() error {
	for _, link := range slices.Collect(maps.Values(c.entries)) {
		if !link.isLink {
			continue
		}
		if place, isInside := c.places[link.source]; isInside {
			link.Link, _ = filepath.Rel(filepath.Dir(link.Path), place) // Both are inside the set.
			continue
		}
		delete(c.entries, link.Path)
		if _, err := os.Stat(link.source); err == nil && c.mayRead(link.source) {
			if err := c.addFile(link.Path, link.source, true); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *collector) hashFiles(ctx context.Context) error {
	buffers := sync.Pool{New: func() any { return new([ChunkBytes]byte) }}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for batch := range slices.Chunk(slices.Collect(maps.Values(c.entries)), 256) {
		group.Go(func() (err error) {
			buffer := buffers.Get().(*[ChunkBytes]byte)
			defer buffers.Put(buffer)
			for _, file := range batch {
				for offset := int64(0); offset < file.Size && err == nil; offset += ChunkBytes {
					var chunk []byte
					chunk, err = file.readChunk(offset, buffer[:])
					file.Chunks, err = append(file.Chunks, DigestOf(chunk)), cmp.Or(err, ctx.Err())
				}
			}
			return err
		})
	}
	return group.Wait()
}

func (f *found) readChunk(offset int64, buffer []byte) ([]byte, error) {
	file, err := os.Open(f.source)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	chunk := buffer[:min(ChunkBytes, f.Size-offset)]
	if _, err = file.ReadAt(chunk, offset); errors.Is(err, io.EOF) {
		err = f.changedError()
	}
	return chunk, err
}

func (f *found) changedError() error {
	return fmt.Errorf("%s changed while the release was being made; deploy again", f.source)
}

func (c *collector) set() *Set {
	type place struct {
		file   *found
		offset int64
	}
	l, chunks := listing{AppDir: c.appDir}, map[string]place{}
	for _, path := range slices.Sorted(maps.Keys(c.entries)) {
		file := c.entries[path]
		l.Files = append(l.Files, file.entry)
		if nativeName.MatchString(path) {
			l.Platform = thisPlatform
		}
		for i, digest := range file.Chunks {
			chunks[digest] = place{file, int64(i) * ChunkBytes}
		}
	}
	text, _ := json.Marshal(l) // Strings and numbers always encode.
	return &Set{Digest: DigestOf(text), Listing: text, Chunks: l.chunks(), ReadChunk: func(digest string) ([]byte, error) {
		at, isListed := chunks[digest]
		if !isListed {
			return nil, fmt.Errorf("the release has no chunk %.64q", digest)
		}
		chunk, err := at.file.readChunk(at.offset, make([]byte, min(ChunkBytes, at.file.Size)))
		if err == nil && DigestOf(chunk) != digest {
			err = at.file.changedError()
		}
		return chunk, err
	}}
}
