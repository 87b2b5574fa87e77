package api

import (
	"encoding/json"
	"time"
)

// Usage counts the tokens of model calls. Cached input counts as input, and reasoning as output.
type Usage struct {
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
}

// A Budget bounds a run's [Usage]. 0 is no bound.
type Budget struct {
	Tokens       int64 `json:"tokens,omitempty"` // Input and output together.
	OutputTokens int64 `json:"output_tokens,omitempty"`
}

// A ModelCall is one request of a run to a model.
type ModelCall struct {
	Step     int    `json:"step"` // The step's Seq, or 0 outside a durable op.
	Model    string `json:"model"`
	Operator string `json:"operator,omitempty"`
	// State is answered, failed or in_doubt. One is in doubt from when it is sent until a whole answer has come.
	State string `json:"state"`
	// Messages are what the model was told, less what an earlier turn of its operator has. Long texts are cut.
	Messages   []ModelMessage `json:"messages"`
	Text       string         `json:"text"`
	ToolCalls  []ToolCall     `json:"tool_calls,omitempty"`
	StopReason string         `json:"stop_reason,omitempty"`
	Blob       string         `json:"blob,omitempty"` // The image that it made.
	Error      string         `json:"error,omitempty"`
	Usage      Usage          `json:"usage"` // The most that it can have used, unless the service has said.
	StartedAt  *time.Time     `json:"started_at"`
}

// A ModelMessage is something that a model was told.
type ModelMessage struct {
	Role    string   `json:"role"` // system, user, assistant or tool.
	Text    string   `json:"text"`
	Images  []string `json:"images,omitempty"` // The ids of blobs.
	Tool    string   `json:"tool,omitempty"`   // The one whose result it is.
	IsError bool     `json:"is_error,omitempty"`
}

// A ToolCall is a model's request to have a tool called.
type ToolCall struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"` // As the model wrote them, which may not be JSON.
}

// A Question is one that a run has put to a person with ctx.ask.
type Question struct {
	ID        string          `json:"id"`
	Run       string          `json:"run"`
	Op        string          `json:"op"`
	Member    string          `json:"member"`
	Question  string          `json:"question"`
	Schema    json.RawMessage `json:"schema"`     // Of the answer; null for any.
	ExpiresAt *time.Time      `json:"expires_at"` // nil if it has no timeout.
}

// A QuestionList is a page of the questions that can still be answered, oldest first.
type QuestionList struct {
	Questions  []Question `json:"questions"`
	NextCursor Cursor     `json:"next_cursor,omitempty"`
}

// A QuestionAnswer answers a question.
type QuestionAnswer struct {
	Answer json.RawMessage `json:"answer"` // Any JSON but null.
}
