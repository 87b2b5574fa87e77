package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// A Code names a kind of failure. Programs may rely on codes, not on messages.
type Code string

// The codes of the door, of the admin API and of host calls.
const (
	CodeBadRequest           Code = "bad_request"
	CodeURLNotAllowed        Code = "url_not_allowed"
	CodeUnauthorized         Code = "unauthorized"
	CodeQuotaExceeded        Code = "quota_exceeded"
	CodeBudgetExceeded       Code = "budget_exceeded"
	CodeForbidden            Code = "forbidden"
	CodeNotFound             Code = "not_found"
	CodeMethodNotAllowed     Code = "method_not_allowed"
	CodeVersionConflict      Code = "version_conflict"
	CodeConflict             Code = "conflict"
	CodePayloadTooLarge      Code = "payload_too_large"
	CodeUnsupportedMediaType Code = "unsupported_media_type"
	CodeNotConnected         Code = "not_connected"
	CodeRateLimited          Code = "rate_limited"
	CodeInternal             Code = "internal_error"
	CodeUpstreamFailed       Code = "upstream_failed"
	CodeUnavailable          Code = "server_unavailable"
	CodeDeadlineExceeded     Code = "deadline_exceeded"
)

var statuses = map[Code]int{
	CodeBadRequest:           http.StatusBadRequest,
	CodeURLNotAllowed:        http.StatusBadRequest,
	CodeUnauthorized:         http.StatusUnauthorized,
	CodeQuotaExceeded:        http.StatusPaymentRequired,
	CodeBudgetExceeded:       http.StatusPaymentRequired,
	CodeForbidden:            http.StatusForbidden,
	CodeNotFound:             http.StatusNotFound,
	CodeMethodNotAllowed:     http.StatusMethodNotAllowed,
	CodeVersionConflict:      http.StatusConflict,
	CodeConflict:             http.StatusConflict,
	CodePayloadTooLarge:      http.StatusRequestEntityTooLarge,
	CodeUnsupportedMediaType: http.StatusUnsupportedMediaType,
	CodeNotConnected:         http.StatusPreconditionRequired,
	CodeRateLimited:          http.StatusTooManyRequests,
	CodeUpstreamFailed:       http.StatusBadGateway,
	CodeUnavailable:          http.StatusServiceUnavailable,
	CodeDeadlineExceeded:     http.StatusGatewayTimeout,
}

// Status is the HTTP status that goes with the code.
func (c Code) Status() int {
	if status, ok := statuses[c]; ok {
		return status
	}
	return http.StatusInternalServerError
}

// An Error is a failure with a code.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Status and Data are set only in the error of an op that threw an AppError. Code is then the app's own.
	Status int             `json:"status,omitempty"`
	Data   json.RawMessage `json:"data,omitempty"`
	// AppError is how a tier reports one: as the JSON {code, message, status, data}, which the host checks.
	AppError []byte    `json:"-"`
	Problems []Problem `json:"-"` // The places at fault, where they are known.
	// Crashed is true if the op's process died, and false if the op threw an error or its tier died.
	Crashed bool `json:"-"`
	// NotStarted is true if the call failed before the op's function was called: there was no process for it,
	// or the program's module code threw. The host then keeps a background run, and tries it again.
	NotStarted bool `json:"-"`
}

func (e *Error) Error() string { return e.Message }

// IsApp reports whether the error is an AppError that an op has thrown.
func (e *Error) IsApp() bool { return e != nil && e.Status != 0 }

// HTTPStatus is the status of an answer with this error.
func (e *Error) HTTPStatus() int {
	if e.IsApp() {
		return e.Status
	}
	return e.Code.Status()
}

// Errorf makes an error with a code.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// ProblemsError makes an error whose message lists problems, one to a line.
func ProblemsError(code Code, problems ...Problem) *Error {
	lines := make([]string, len(problems))
	for i, problem := range problems {
		lines[i] = problem.String()
	}
	return &Error{Code: code, Message: strings.Join(lines, "\n"), Problems: problems}
}

// AsError gives any error a code, keeping the one that it has. It maps nil to nil.
func AsError(err error) *Error {
	if err == nil {
		return nil
	}
	if coded, ok := errors.AsType[*Error](err); ok {
		copied := *coded
		copied.Message = err.Error()
		return &copied
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return Errorf(CodeDeadlineExceeded, "out of time")
	case errors.Is(err, context.Canceled):
		return Errorf(CodeUnavailable, "the call was cancelled")
	}
	return &Error{Code: CodeInternal, Message: err.Error()}
}

// A Problem is a fault in a file that the user wrote.
type Problem struct {
	File string `json:"file"` // Relative to the app, where it lies within it.
	Line int    `json:"line"` // From 1; 0 if unknown.
	Text string `json:"text"`
	Fix  string `json:"fix"`
}

// String reads "file:line: what; how to fix".
func (p Problem) String() string {
	text := p.Text
	if p.Fix != "" {
		text += "; " + p.Fix
	}
	switch {
	case p.File == "":
		return text
	case p.Line == 0:
		return p.File + ": " + text
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, text)
}
