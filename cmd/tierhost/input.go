package main

import (
	"encoding/json"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tierhost/tierhost/plugin"
)

// maxInputBytes is the highest value that limits.body_bytes can have.
const maxInputBytes = 256 << 20

// readInput reads a JSON value that is given as text, as @FILE, or as - for standard input.
func readInput(arg string) (json.RawMessage, error) {
	var source io.Reader = strings.NewReader(arg)
	if path, isFile := strings.CutPrefix(arg, "@"); isFile {
		file, err := os.Open(path)
		if err != nil {
			return nil, usageError("cannot read the input: %v", err)
		}
		defer file.Close()
		source = file
	} else if arg == "-" {
		source = os.Stdin
	}
	input, err := io.ReadAll(io.LimitReader(decodeBOM(source), maxInputBytes+1))
	if len(input) > maxInputBytes {
		return nil, plugin.Errorf(plugin.CodePayloadTooLarge, "the input is over %d bytes; send less", maxInputBytes)
	}
	if err == nil {
		err = json.Unmarshal(input, new(json.RawMessage))
	}
	if err != nil {
		return nil, usageError("cannot read the input as JSON: %v; "+
			`quote it for the shell, as in --input '{"name": "Ada"}' or --input '"text"'`, err)
	}
	return input, nil
}

// decodeBOM converts text that begins with a byte order mark, as PowerShell writes it, to plain UTF-8.
func decodeBOM(source io.Reader) io.Reader {
	return transform.NewReader(source, unicode.BOMOverride(transform.Nop))
}
