// Package recordline reads and writes records as JSON lines, the format of an export.
package recordline

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/base/userfile"
	"github.com/tierhost/tierhost/host-sdk/internal/broker"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records"
	"github.com/tierhost/tierhost/records/canon"
)

// maxVersion leaves a restored record room to be written, with a version that JavaScript can hold.
const maxVersion = 1 << 52

var lineFields = []string{"scope", "member", "collection", "id", "version", "data"}

// A Line is a record and its place, as an export has it.
type Line struct {
	Collection records.Collection
	records.Record
}

func badRequest(format string, args ...any) error {
	return plugin.Errorf(plugin.CodeBadRequest, format, args...)
}

// Collection names a collection as people do. The scope defaults to installation if a member is named, and else to global.
func Collection(scope, member, name string) (records.Collection, error) {
	c := records.Collection{Owner: member, Name: strings.TrimSpace(name)}
	switch {
	case scope != "" && scope != app.ScopeGlobal && scope != app.ScopeInstallation:
		return c, badRequest("the scope must be %q or %q, not %.50q", app.ScopeGlobal, app.ScopeInstallation, scope)
	case scope == app.ScopeGlobal && member != "":
		return c, badRequest("a global record has no member")
	case (scope == app.ScopeInstallation || member != "") && !app.MemberName.MatchString(member):
		return c, badRequest("an installation's records need a member, of 1 to 64 letters, digits and ._@-, not %.70q", member)
	case c.Name == "" || len(c.Name) > 200 || !utf8.ValidString(c.Name) || strings.Contains(c.Name, "\x00"):
		return c, badRequest("a collection's name is 1 to 200 bytes of text, not %.70q", name)
	}
	return c, nil
}

// Scope is the one that a collection is in.
func Scope(c records.Collection) string {
	if c.Owner == "" {
		return app.ScopeGlobal
	}
	return app.ScopeInstallation
}

// Parse reads one line of an export, in which the version is optional.
func Parse(text []byte, limits *config.Limits) (line Line, err error) {
	if text, err = canon.Normalize(text, limits.JSONDepth+1); err != nil {
		return line, badRequest("it is refused as JSON: %v", err)
	}
	if canon.KindOf(text) != canon.KindObject {
		return line, badRequest(`it is not an object such as {"collection": "notes", "id": "a", "data": {}}`)
	}
	for name := range canon.Members(text) {
		if !slices.Contains(lineFields, string(name)) {
			return line, badRequest("it has the unknown field %.50q; %s", name, userfile.Suggest(string(name), lineFields))
		}
	}
	fields := jsonobject.Object(text)
	scope, scopeErr := fields.String("scope")
	member, memberErr := fields.String("member")
	name, nameErr := fields.String("collection")
	id, idErr := fields.String("id")
	version, versionErr := fields.Integer("version")
	line.Collection, err = Collection(scope, member, name)
	if line.ID, line.Data = id, fields.Value("data"); version != nil {
		if line.Version = *version; *version < 1 || *version > maxVersion {
			versionErr = badRequest("the version must be from 1 to %d", maxVersion)
		}
	}
	return line, cmp.Or(scopeErr, memberErr, nameErr, idErr, versionErr, err)
}

// MarshalJSON gives the line without its end.
func (l Line) MarshalJSON() ([]byte, error) {
	text := fmt.Appendf(nil, `{"scope":%q`, Scope(l.Collection))
	if l.Collection.Owner != "" {
		text = canon.AppendString(append(text, `,"member":`...), l.Collection.Owner)
	}
	return fmt.Appendf(text, `,"collection":%s,"id":%s,"version":%d,"data":%s}`,
		canon.AppendString(nil, l.Collection.Name), canon.AppendString(nil, l.ID), l.Version, l.Data), nil
}

// Import stores every line of source, or none. It returns their number.
func Import(ctx context.Context, store *records.Store, source io.Reader, limits *config.Limits) (count int, err error) {
	lines, number := bufio.NewScanner(source), 0
	lines.Buffer(nil, int(config.WireBytes(limits.RecordDocBytes)))
	err = store.Import(ctx, func(restore records.Restore) error {
		for number++; lines.Scan(); number++ {
			if len(bytes.TrimSpace(lines.Bytes())) == 0 {
				continue
			}
			line, err := Parse(lines.Bytes(), limits)
			if err == nil {
				err = restore(line.Collection, line.Record, broker.RecordLimits(line.Collection, limits))
			}
			if count++; err != nil {
				return err
			}
		}
		if errors.Is(lines.Err(), bufio.ErrTooLong) {
			return plugin.Errorf(plugin.CodePayloadTooLarge, "it is far over limits.record_doc_bytes (%d); give one record on each line", limits.RecordDocBytes)
		}
		return lines.Err()
	})
	if err != nil {
		return 0, fmt.Errorf("line %d: %w. Nothing was imported", number, errcode.Add(err))
	}
	return count, nil
}
