package service

import (
	"net/url"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/records/capsule"
)

const filesPage = 100

// Files returns a page of all members' capsule files, in order of member and path.
func (s *Service) Files(after api.Cursor) (api.FilePage, error) {
	escaped, path, _ := strings.Cut(string(after), "/")
	member, err := url.PathUnescape(escaped)
	if err != nil || checkOptionalMember(member) != nil {
		return api.FilePage{}, errcode.ErrBadCursor
	}
	files, err := capsule.NewStore(s.config.DB).List(capsule.File{Member: member, Path: path}, filesPage)
	if err != nil {
		return api.FilePage{}, errcode.Add(err)
	}
	page := api.FilePage{Files: []api.File{}}
	for _, file := range files {
		page.Files = append(page.Files, api.File{Member: file.Member, Path: file.Path, SizeBytes: file.Size})
	}
	if len(files) == filesPage {
		last := files[filesPage-1]
		page.NextCursor = api.Cursor(url.PathEscape(last.Member) + "/" + last.Path)
	}
	return page, nil
}

// File returns the content of a file in a member's capsule.
func (s *Service) File(member, path string) ([]byte, error) {
	if err := app.CheckMember(member); err != nil {
		return nil, err
	}
	content, err := capsule.NewStore(s.config.DB).Read(member, path)
	return content, errcode.Add(err)
}
