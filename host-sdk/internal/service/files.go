package service

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/records/capsule"
)

const filesPage = 100

func checkFileQuery(query api.FileQuery) error {
	return cmp.Or(checkOptionalMember(query.Member), checkQueryText("prefix", query.Prefix))
}

// Files returns a page of capsule files, in order of member and path.
func (s *Service) Files(query api.FileQuery) (api.FilePage, error) {
	if err := checkFileQuery(query); err != nil {
		return api.FilePage{}, err
	}
	escaped, path, _ := strings.Cut(string(query.After), "/")
	member, err := url.PathUnescape(escaped)
	if err != nil || checkOptionalMember(member) != nil {
		return api.FilePage{}, errcode.ErrBadCursor
	}
	within := capsule.File{Member: query.Member, Path: query.Prefix}
	files, err := capsule.NewStore(s.config.DB).List(within, capsule.File{Member: member, Path: path}, filesPage)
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
