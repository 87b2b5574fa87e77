// Package userfile reads the files that people write by hand, in the encodings that editors save.
package userfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/tierhost/tierhost/internal/usertext"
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
	return usertext.Decode(text, name)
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
