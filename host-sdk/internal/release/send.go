package release

import (
	"archive/tar"
	"bufio"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"io"
	"maps"
	"slices"

	"github.com/tierhost/tierhost/host-sdk/api"
)

// A release travels as a gzipped tar file with these entries. docs/http.md describes them.
const (
	neededEntry  = "packages.json"
	listingEntry = "listing.json"
	appPrefix    = "app/"
	staticPrefix = "static/"
	chunkPrefix  = "chunks/"
)

// maxDigestsAsked is how many chunks one request may ask about.
const maxDigestsAsked = 5000

// Missing returns the parts of the draft's packages that a host lacks.
func (d *Draft) Missing(ask func(api.PackageQuery) (api.MissingPackages, error)) (all api.MissingPackages, err error) {
	if d.set == nil {
		return all, nil
	}
	if all, err = ask(api.PackageQuery{Set: d.set.Digest}); err != nil || !all.Set {
		return all, err
	}
	for batch := range slices.Chunk(d.set.Chunks, maxDigestsAsked) {
		missing, err := ask(api.PackageQuery{Chunks: batch})
		if err != nil {
			return all, err
		}
		all.Chunks = append(all.Chunks, missing.Chunks...)
	}
	return all, nil
}

// Send writes the draft for [Site.Receive], with those parts of its packages that [Draft.Missing] has returned.
func (d *Draft) Send(w io.Writer, parts api.MissingPackages) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	compressed, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed) // The level is valid.
	a := &archiveWriter{Writer: tar.NewWriter(compressed)}
	needed, _ := json.Marshal(d.needed) // Strings always encode.
	a.add(neededEntry, needed)
	a.addAll(appPrefix, d.version.Files())
	a.addAll(staticPrefix, d.static.Files)
	if parts.Set {
		a.add(listingEntry, d.set.Listing)
	}
	for _, digest := range parts.Chunks {
		chunk, err := d.set.ReadChunk(digest)
		if err := cmp.Or(a.err, err); err != nil {
			return err
		}
		a.add(chunkPrefix+digest, chunk)
	}
	return cmp.Or(a.err, a.Close(), compressed.Close(), buffered.Flush())
}

// An archiveWriter writes nothing after its first error.
type archiveWriter struct {
	*tar.Writer
	err error
}

func (a *archiveWriter) add(name string, data []byte) {
	if a.err == nil {
		a.err = a.WriteHeader(&tar.Header{Name: name, Size: int64(len(data)), Mode: 0o600})
	}
	if a.err == nil {
		_, a.err = a.Write(data)
	}
}

func (a *archiveWriter) addAll(prefix string, files map[string][]byte) {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		a.add(prefix+name, files[name])
	}
}
