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

// Masker returns a masker for the current secrets or, if they cannot be read, for the last ones that could. It reads
// the database, so call it before starting a transaction.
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

// Mask masks the secrets in text. It skips the database query if text is empty.
func (s *Store) Mask(text string) string {
	if text == "" {
		return ""
	}
	return s.Masker().Text(text)
}
