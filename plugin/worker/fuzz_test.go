package worker

import (
	"bufio"
	"bytes"
	"errors"
	"regexp"
	"testing"
)

func FuzzFrames(f *testing.F) {
	for _, seed := range []string{
		"result 1\nerror {}\n",
		"call records_get {\"a\":\"0123456789012345678901234567890123456789\"}\nresult \n",
		" \n", "result", "\xff",
	} {
		f.Add([]byte(seed), uint8(20))
	}
	f.Fuzz(func(t *testing.T, stream []byte, limit uint8) {
		const buffer = 16
		c := channel{reader: bufio.NewReaderSize(bytes.NewReader(stream), buffer)}
		for line := range bytes.Lines(stream) {
			verb, payload, err := c.receive(int(limit))
			whole := len(line) - len(verb) - len(" \n")
			switch {
			case errors.Is(err, errTooLong) && whole > int(limit) && len(payload) <= int(limit)+1+buffer:
			case err == nil && whole <= int(limit) && string(line) == verb+" "+string(payload)+"\n":
			case err != nil && !regexp.MustCompile(`^[a-z]{0,16} .*\n$`).Match(line):
				return
			default:
				t.Fatalf("%q was read as %q, %q, %v", line, verb, payload, err)
			}
		}
	})
}
