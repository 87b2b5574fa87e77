// Package usertext reads text as people and their editors save it. The command, the host and the tiers share it.
package usertext

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tierhost/tierhost/plugin"
)

// NewReader converts JSON or TOML to UTF-8 without a byte order mark. It leaves bytes that are not UTF-8 as they are.
func NewReader(source io.Reader) io.Reader {
	buffered := bufio.NewReader(source)
	// Such text begins with an ASCII character, so RFC 4627 tells UTF-16 without a mark by where its zero byte is.
	var unmarked transform.Transformer = transform.Nop
	start, _ := buffered.Peek(2) // The next read reports any error.
	switch bytes.IndexByte(start, 0) {
	case 0:
		unmarked = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	case 1:
		unmarked = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	}
	return transform.NewReader(buffered, unicode.BOMOverride(unmarked))
}

// Decode returns a whole file as UTF-8, with \n at the ends of lines. Problems refer to the file as name.
func Decode(saved []byte, name string) ([]byte, *plugin.Problem) {
	text, err := io.ReadAll(NewReader(bytes.NewReader(saved)))
	if err != nil {
		return nil, &plugin.Problem{File: name, Text: err.Error(), Fix: saveAsUTF8}
	}
	text = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if fault := EncodingFault(line); fault != "" {
			return nil, &plugin.Problem{File: name, Line: number, Text: fault, Fix: saveAsUTF8}
		}
	}
	return text, nil
}

const saveAsUTF8 = "save it as UTF-8"

// EncodingFault says why a line from [NewReader] is not text, or returns "".
func EncodingFault(line []byte) string {
	switch {
	case bytes.HasPrefix(line, []byte{0}):
		return "it is in UTF-32, or is not text"
	case !utf8.Valid(line):
		return "it is not UTF-8 (Latin-1 or Windows-1252, perhaps)"
	}
	return ""
}

var syntaxError = regexp.MustCompile(`^hujson: line (\d+), column \d+: (.*)`)

// ParseJSON reads decoded JSON that may have comments and trailing commas. Problems refer to the file as name.
func ParseJSON(text []byte, name string) (hujson.Value, *plugin.Problem) {
	parsed, err := hujson.Parse(append(slices.Clip(text), '\n')) // The newline ends a final // comment.
	if err == nil {
		return parsed, nil
	}
	problem := &plugin.Problem{File: name, Text: err.Error(), Fix: "correct the JSON"}
	if match := syntaxError.FindStringSubmatch(err.Error()); match != nil {
		line, _ := strconv.Atoi(match[1])
		problem.Line = min(line, 1+bytes.Count(bytes.TrimSuffix(text, []byte("\n")), []byte("\n")))
		problem.Text = fmt.Sprintf("%.200s", match[2])
	}
	if len(bytes.TrimSpace(text)) == 0 {
		problem.Text, problem.Fix = "it is empty", "write a JSON value, such as {}"
	}
	return parsed, problem
}

// StandardJSON turns a file as it was saved, with any comments and trailing commas, into standard JSON.
func StandardJSON(saved []byte, name string) ([]byte, *plugin.Problem) {
	text, problem := Decode(saved, name)
	if problem != nil {
		return nil, problem
	}
	parsed, problem := ParseJSON(text, name)
	if problem != nil {
		return nil, problem
	}
	parsed.Minimize()
	return parsed.Pack(), nil
}
