package service

import (
	"context"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
)

// Secrets returns the names of the secrets that are set.
func (s *Service) Secrets() (api.SecretList, error) {
	names, err := s.config.Secrets.Names()
	return api.SecretList{Secrets: names}, errcode.Add(err)
}

// SetSecret stores a secret, replacing any earlier value.
func (s *Service) SetSecret(ctx context.Context, name string, request api.SetSecretRequest) error {
	return errcode.Add(s.config.Secrets.Set(ctx, name, request.Value))
}

// DeleteSecret removes a secret.
func (s *Service) DeleteSecret(ctx context.Context, name string) error {
	return errcode.Add(s.config.Secrets.Delete(ctx, name))
}
