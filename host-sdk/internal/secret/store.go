package secret

import (
	"maps"
	"sync/atomic"

	"github.com/tierhost/tierhost/records/secrets"
)

// A Store holds an app's secrets, and keeps a masker for them.
type Store struct {
	*secrets.Store
	cached atomic.Pointer[cachedMasker]
}

type cachedMasker struct {
	Masker
	values map[string]string
}

// Masker masks the secrets as they are now or, while they cannot be read, as they last were.
// It reads the database, so get it before a transaction begins.
func (s *Store) Masker() Masker {
	cached := s.cached.Load()
	values, err := s.Values()
	if err == nil && (cached == nil || !maps.Equal(values, cached.values)) {
		cached = &cachedMasker{NewMasker(values), values}
		s.cached.Store(cached)
	}
	if cached == nil {
		return Masker{}
	}
	return cached.Masker
}

// Mask masks a text. An empty one costs no query.
func (s *Store) Mask(text string) string {
	if text == "" {
		return ""
	}
	return s.Masker().Text(text)
}
