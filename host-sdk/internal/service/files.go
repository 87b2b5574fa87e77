package service

import (
	"strings"

	"github.com/tierhost/tierhost/host-sdk/api"
	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/records/capsule"
)

const filesPage = 100

// Files returns a page of all members' capsule files, in order of member and path.
func (s *Service) Files(after api.Cursor) (api.FilePage, error) {
	member, path, _ := strings.Cut(string(after), "/")
	if member != "" && !app.MemberName.MatchString(member) {
		return api.FilePage{}, errBadCursor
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
		page.NextCursor = api.Cursor(last.Member + "/" + last.Path)
	}
	return page, nil
}

// File returns the content of a file in a member's capsule.
func (s *Service) File(member, path string) ([]byte, error) {
	if !app.MemberName.MatchString(member) {
		return nil, errcode.BadRequest("%.70q is not a member", member)
	}
	content, err := capsule.NewStore(s.config.DB).Read(member, path)
	return content, errcode.Add(err)
}
