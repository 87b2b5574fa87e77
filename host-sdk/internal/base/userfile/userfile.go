// Package userfile reads the files that people write by hand, in the encodings that editors save.
package userfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/tierhost/tierhost/plugin"
)

const maxBytes = 4 << 20

// Read returns a file's text as UTF-8 without a byte order mark. Problems refer to the file as name.
func Read(path, name string) ([]byte, *plugin.Problem) {
	text, err := readBounded(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, &plugin.Problem{
			File: name, Text: "cannot read it: " + err.Error(), Fix: "check the path and its permissions",
		}
	}
	switch {
	case bytes.HasPrefix(text, []byte("\xff\xfe\x00\x00")) || bytes.HasPrefix(text, []byte("\x00\x00")):
		return nil, &plugin.Problem{File: name, Line: 1, Text: "it is in UTF-32, or is not text", Fix: "save it as UTF-8"}
	case bytes.HasPrefix(text, []byte("\xff\xfe")) || len(text) > 1 && text[1] == 0:
		text, err = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder().Bytes(text)
	case bytes.HasPrefix(text, []byte("\xfe\xff")) || len(text) > 1 && text[0] == 0:
		text, err = unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder().Bytes(text)
	}
	text = bytes.TrimPrefix(text, []byte("\uFEFF"))
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	if err != nil || !utf8.Valid(text) {
		line := slices.IndexFunc(bytes.Split(text, []byte("\n")), func(line []byte) bool { return !utf8.Valid(line) })
		return nil, &plugin.Problem{
			File: name, Line: line + 1,
			Text: "it is not UTF-8 (Latin-1 or Windows-1252, perhaps)", Fix: "save it as UTF-8",
		}
	}
	return text, nil
}

func readBounded(path string) ([]byte, error) {
	// Opening a pipe would block.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if len(text) > maxBytes {
		return nil, fmt.Errorf("it is over %d bytes", maxBytes)
	}
	return text, err
}
