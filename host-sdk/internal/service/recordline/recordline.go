// Package recordline reads and writes records as JSON lines, the format of an export.
package recordline

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/base/userfile"
	"github.com/tierhost/tierhost/internal/usertext"
	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/canon"
)

// maxVersion leaves a restored record room for more writes, with versions that JavaScript can represent.
const maxVersion = 1 << 52

// Form tells a user what an import looks like.
const Form = `give one record on each line, as in {"collection": "notes", "id": "a", "data": {}}`

var lineFields = []string{"scope", "member", "collection", "id", "version", "data"}

// A Line is a record and the collection that it is in.
type Line struct {
	Collection records.Collection
	records.Record
}

// Collection validates the name of a collection. The scope defaults to installation if there is a member, and
// otherwise to global.
func Collection(scope, member, name string) (records.Collection, error) {
	c := records.Collection{Owner: member, Name: strings.TrimSpace(name)}
	switch {
	case scope != "" && scope != app.ScopeGlobal && scope != app.ScopeInstallation:
		return c, errcode.BadRequest("the scope must be %q or %q, not %.50q", app.ScopeGlobal, app.ScopeInstallation, scope)
	case scope == app.ScopeGlobal && member != "":
		return c, errcode.BadRequest("a global record has no member")
	case (scope == app.ScopeInstallation || member != "") && app.CheckMember(member) != nil:
		return c, errcode.BadRequest("an installation's records need a member: %v", app.CheckMember(member))
	case c.Name == "" || len(c.Name) > 200 || !utf8.ValidString(c.Name) || strings.Contains(c.Name, "\x00"):
		return c, errcode.BadRequest("a collection's name is 1 to 200 bytes of text, not %.70q", name)
	}
	return c, nil
}

// Scope returns the scope that a collection is in.
func Scope(c records.Collection) string {
	if c.Owner == "" {
		return app.ScopeGlobal
	}
	return app.ScopeInstallation
}

// Parse reads one line of an export. The scope and the version are optional.
func Parse(text []byte, limits *config.Limits) (Line, error) {
	fields, err := parseObject(text, limits)
	if err != nil {
		return Line{}, err
	}
	scope, scopeErr := fields.String("scope")
	member, memberErr := fields.String("member")
	name, nameErr := fields.String("collection")
	id, idErr := fields.String("id")
	version, versionErr := fields.Integer("version")
	if err := cmp.Or(scopeErr, memberErr, nameErr, idErr, versionErr); err != nil {
		return Line{}, err
	}
	line := Line{Record: records.Record{ID: id, Data: fields.Value("data")}}
	if version != nil {
		if *version < 1 || *version > maxVersion {
			return Line{}, errcode.BadRequest("the version must be from 1 to %d", maxVersion)
		}
		line.Version = *version
	}
	line.Collection, err = Collection(scope, member, name)
	return line, err
}

func parseObject(text []byte, limits *config.Limits) (jsonobject.Object, error) {
	if fault := usertext.EncodingFault(text); fault != "" {
		return nil, errcode.BadRequest("%s; save it as UTF-8", fault)
	}
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) {
		return nil, errcode.BadRequest("it is a JSON array; %s. `jq -c '.[]'` puts each item on a line", Form)
	}
	text, err := canon.Normalize(text, limits.JSONDepth+1)
	if err != nil {
		return nil, errcode.BadRequest("it is refused as JSON: %v; %s", err, Form)
	}
	if canon.KindOf(text) != canon.KindObject {
		return nil, errcode.BadRequest("it is not an object; %s", Form)
	}
	for name := range canon.Members(text) {
		if !slices.Contains(lineFields, string(name)) {
			hint := userfile.Suggest(string(name), lineFields)
			return nil, errcode.BadRequest("it has the unknown field %.50q; %s", name, hint)
		}
	}
	return text, nil
}

// Encode returns the line without a newline.
func (l Line) Encode() []byte {
	text := fmt.Appendf(nil, `{"scope":%q`, Scope(l.Collection))
	if l.Collection.Owner != "" {
		text = canon.AppendString(append(text, `,"member":`...), l.Collection.Owner)
	}
	return fmt.Appendf(text, `,"collection":%s,"id":%s,"version":%d,"data":%s}`,
		canon.AppendString(nil, l.Collection.Name), canon.AppendString(nil, l.ID), l.Version, l.Data)
}
