package secret

import (
	"sync/atomic"

	"github.com/tierhost/tierhost/records/secrets"
)

// A Source gives maskers of an app's secrets, which another process may change.
type Source struct {
	Secrets *secrets.Store
	last    atomic.Pointer[Masker]
}

// Current masks the secrets as they are now or, while they cannot be read, as they last were.
func (s *Source) Current() Masker {
	if values, err := s.Secrets.Values(); err == nil {
		s.last.Store(new(New(values)))
	}
	return s.Last()
}

// Last is what Current last gave. It reads nothing, so it suits a transaction.
func (s *Source) Last() Masker {
	if last := s.last.Load(); last != nil {
		return *last
	}
	return Masker{}
}

// Text reads no secret for an empty text.
func (s *Source) Text(text string) string {
	if text == "" {
		return ""
	}
	return s.Current().Text(text)
}
