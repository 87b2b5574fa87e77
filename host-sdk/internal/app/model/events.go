package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"strings"

	"github.com/tmaxmax/go-sse"
)

var errStreamEnded = errors.New("the stream ended before the answer did")

// An eventStream yields the data of server-sent events.
type eventStream = iter.Seq2[[]byte, error]

// eventsOf ends with an error at an event that reports one. The caller bounds the body.
func eventsOf(body io.Reader) eventStream {
	return func(yield func([]byte, error) bool) {
		for event, err := range sse.Read(body, &sse.ReadConfig{MaxEventSize: math.MaxInt32}) {
			data := []byte(event.Data)
			var head struct {
				Type  string
				Error any
			}
			switch {
			case err != nil:
			case event.Data == "":
				continue
			case event.Data == "[DONE]":
				return
			case json.Unmarshal(data, &head) != nil:
				err = fmt.Errorf("an event of the stream is not JSON: %s", data)
			case head.Type == "error" || head.Error != nil:
				err = fmt.Errorf("the stream ended with an error: %s", ErrorText(data))
			}
			if !yield(data, err) || err != nil {
				return
			}
		}
	}
}

// ErrorText returns the message in an API's error, or else all of its text.
func ErrorText(body []byte) string {
	type failure struct{ Message string }
	var shapes struct {
		failure
		Error  failure
		Errors []failure
	}
	_ = json.Unmarshal(body, &shapes) // Whatever fits is filled in.
	for _, found := range append(shapes.Errors, shapes.Error, shapes.failure) {
		if found.Message != "" {
			return found.Message
		}
	}
	return strings.TrimSpace(strings.ToValidUTF8(string(body), "\uFFFD"))
}

// decodeExactly keeps numbers as they are written.
func decodeExactly(text []byte, value any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(value)
}
