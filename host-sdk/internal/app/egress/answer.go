package egress

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/secret"
	"github.com/tierhost/tierhost/records/canon"
)

// An Answer is a response, whatever its status.
type Answer struct {
	Body        string            `json:"body"`
	BodyBase64  *string           `json:"body_b64"` // nil if the body is text.
	ContentType string            `json:"content_type"`
	Headers     map[string]string `json:"headers"` // By name, in lower case.
	Status      int               `json:"status"`
	Truncated   bool              `json:"truncated"`
}

// ReadAnswer parses an answer that a person wrote. Every field is optional. If the body is not a string, its JSON
// text is used as the body.
func ReadAnswer(text []byte) (Answer, error) {
	var given struct {
		Answer
		Body json.RawMessage `json:"body"`
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&given); err != nil {
		return Answer{}, fmt.Errorf(
			`it is not an object such as {"status": 200, "content_type": "text/plain", "body": "ok"} (%v); `+
				`what the service said goes under "body"`, err)
	}
	answer := given.Answer
	if given.Body != nil && json.Unmarshal(given.Body, &answer.Body) != nil {
		var compact bytes.Buffer
		_ = json.Compact(&compact, given.Body) // The decoder has already validated it.
		answer.Body, answer.ContentType = compact.String(), cmp.Or(answer.ContentType, "application/json")
	}
	answer.Headers = map[string]string{}
	for name, value := range given.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return answer, fmt.Errorf("its header %.70q has a character that HTTP does not allow", name)
		}
		answer.Headers[strings.ToLower(name)] = value
	}
	answer.ContentType = cmp.Or(given.ContentType, answer.Headers["content-type"], answer.ContentType)
	if answer.ContentType != "" {
		answer.Headers["content-type"] = answer.ContentType
	}
	answer.Status = cmp.Or(answer.Status, http.StatusOK)
	if answer.Status < http.StatusOK || answer.Status > 599 {
		return answer, errors.New("its status is not from 200 to 599")
	}
	if answer.BodyBase64 != nil {
		if _, err := base64.StdEncoding.DecodeString(*answer.BodyBase64); err != nil {
			return answer, errors.New("its body_b64 is not base64")
		}
	}
	return answer, nil
}

// ResolvedAnswer returns the answer that a step receives when a person resolves its request as applied. response has
// the format of [ReadAnswer]. If it is null, the answer has status 200 and an empty body.
func ResolvedAnswer(response []byte, masker secret.Masker) ([]byte, error) {
	answer := Answer{Status: http.StatusOK, Headers: map[string]string{}}
	if !canon.IsNull(response) {
		var err error
		if answer, err = ReadAnswer(response); err != nil {
			return nil, errcode.BadRequest("the response is refused: %v", err)
		}
	}
	text, err := json.Marshal(answer)
	if err != nil {
		return nil, err
	}
	return canon.Normalize(masker.JSON(text), 2)
}
