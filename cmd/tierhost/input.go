package main

import (
	"encoding/json"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/tierhost/tierhost/internal/usertext"
	"github.com/tierhost/tierhost/plugin"
)

// maxInputBytes is the highest value that limits.body_bytes can have.
const maxInputBytes = 256 << 20

// readInput reads a JSON value that is given as text, as @FILE, or as - for standard input. It may have comments.
func readInput(arg string) (json.RawMessage, error) {
	if arg == "-" {
		return readJSON(os.Stdin, "standard input")
	}
	if path, isFile := strings.CutPrefix(arg, "@"); isFile {
		file, err := os.Open(path)
		if err != nil {
			return nil, usageError("cannot read the input: %v", err)
		}
		defer file.Close()
		return readJSON(file, path)
	}
	input, problem := standardJSON([]byte(arg), "")
	if problem != nil {
		return nil, usageError("cannot read the input as JSON: %s; "+
			`quote it for the shell, as in --input '{"name": "Ada"}' or --input '"text"'`, problem.Text)
	}
	return input, nil
}

func readJSON(source io.Reader, name string) (json.RawMessage, error) {
	saved, err := io.ReadAll(io.LimitReader(source, maxInputBytes+1))
	if err != nil {
		return nil, usageError("cannot read the input: %v", err)
	}
	if len(saved) > maxInputBytes {
		return nil, plugin.Errorf(plugin.CodePayloadTooLarge, "%s is over %d bytes; send less", name, maxInputBytes)
	}
	input, problem := standardJSON(saved, name)
	if problem != nil {
		return nil, usageError("%s", problem)
	}
	return input, nil
}

// standardJSON does not parse what is standard already, because the tree of a large input takes much memory.
func standardJSON(saved []byte, name string) ([]byte, *plugin.Problem) {
	if json.Valid(saved) && utf8.Valid(saved) {
		return saved, nil
	}
	return usertext.StandardJSON(saved, name)
}
