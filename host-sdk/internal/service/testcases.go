package service

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/plugin"
)

// TestCase returns the text of a test case that expects a run's host calls and outcome.
func (s *Service) TestCase(id string) ([]byte, error) {
	run, err := s.Run(id)
	if err := cmp.Or(err, s.checkMasking()); err != nil {
		return nil, err
	}
	return s.config.CaseOf(run)
}

// SaveTest writes a run's [Service.TestCase] into the app's tests folder. It never replaces a file.
func (s *Service) SaveTest(id string, request api.SaveTestRequest) (api.SavedTest, error) {
	if s.config.Workspace.Released {
		return api.SavedTest{}, plugin.Errorf(plugin.CodeConflict, "this host serves a release, which has no tests folder; download the case")
	}
	name := cmp.Or(strings.TrimSuffix(request.Name, ".json"), id)
	if !filepath.IsLocal(name) || strings.HasPrefix(filepath.Base(name), ".") || strings.HasSuffix(name, "/") {
		return api.SavedTest{}, errcode.BadRequest(`%.70q cannot name a case in tests/; use a name such as "empty-basket"`, name)
	}
	content, err := s.TestCase(id)
	if err != nil {
		return api.SavedTest{}, err
	}
	path := filepath.Join("tests", name+".json")
	switch err := createWithin(s.config.Workspace.Dir, path, content); {
	case errors.Is(err, fs.ErrExist):
		return api.SavedTest{}, plugin.Errorf(plugin.CodeConflict, "%s exists already; choose another name", path)
	case err != nil:
		return api.SavedTest{}, plugin.Errorf(plugin.CodeConflict, "cannot save the case (%v); download it instead", err)
	}
	return api.SavedTest{Path: path}, nil
}

// createWithin creates a file, and follows no link that leads out of dir.
func createWithin(dir, path string, content []byte) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
