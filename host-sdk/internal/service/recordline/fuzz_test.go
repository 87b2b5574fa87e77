package recordline

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/plugin"
)

// A line that can be imported is exported as one that means the same.
func FuzzImportedLines(f *testing.F) {
	for _, seed := range []string{
		`{"scope":"installation","member":"ada","collection":"notes","id":"a\u0000","version":2,"data":{"n":1.50}}`,
		`{"collection":" c ","id":"é","version":1e3,"data":[]}`, `{"collection":"c","member":"","version":0}`, `[]`,
	} {
		f.Add([]byte(seed))
	}
	limits := &config.Limits{JSONDepth: 8}
	f.Fuzz(func(t *testing.T, text []byte) {
		line, err := Parse(text, limits)
		if err != nil {
			if plugin.AsError(err).Code != plugin.CodeBadRequest {
				t.Error(err)
			}
			return
		}
		line.Version = max(1, line.Version)
		exported := line.Encode()
		if again, err := Parse(exported, limits); err != nil || !reflect.DeepEqual(again, line) || bytes.ContainsAny(exported, "\r\n") {
			t.Errorf("%s came back as %+v, %v", exported, again, err)
		}
	})
}
