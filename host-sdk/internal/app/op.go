package app

import (
	"fmt"
	"regexp"

	"github.com/tierhost/tierhost/host-sdk/internal/app/config"
	"github.com/tierhost/tierhost/host-sdk/internal/parity"
)

// validName matches the name of an op or a connection.
var validName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$`)

// An Op is a declared server function.
type Op struct {
	Line           int
	Description    string
	Timeout        config.Millis // 0 if not given.
	BackgroundOnly bool
	Durable        bool
	Input, Output  *Schema  // nil if not given.
	Webhook        *Webhook // nil for none.
	Concurrency    Concurrency
}

// Concurrency limits the number of unfinished background runs of an op.
type Concurrency struct {
	Limit int    // 0 for no limit.
	Key   string // An input field, each value of which has its own limit; empty for a single limit.
	Skip  bool   // Whether a run over the limit is dropped instead of queued.
}

func (m *Manifest) readOp(declared node) {
	if !validName.MatchString(declared.name) {
		declared.fail(fmt.Sprintf("%.70q cannot name an op", declared.name), "use 1 to 64 letters, digits and _-.")
		return
	}
	fields := declared.fields("timeout_ms", "background_only", "durable", "input_schema", "output_schema",
		"description", "triggers", "concurrency")
	op := &Op{
		Line:           declared.line(),
		Description:    fields["description"].string(),
		Timeout:        config.Millis(fields["timeout_ms"].positive()),
		BackgroundOnly: fields["background_only"].bool(),
		Durable:        fields["durable"].bool(),
		Input:          compileSchema(fields["input_schema"]),
		Output:         compileSchema(fields["output_schema"]),
		Concurrency:    readConcurrency(fields["concurrency"]),
	}
	for _, trigger := range fields["triggers"].elements() {
		m.readTrigger(declared.name, op, trigger)
	}
	if op.Durable {
		m.uses(parity.DurableOps, fields["durable"])
	}
	m.Ops[declared.name] = op
}

func readConcurrency(declared node) (c Concurrency) {
	if !declared.is("{", "an object") {
		return c
	}
	fields := declared.fields("limit", "key", "on_conflict")
	c.Limit, c.Key = int(max(1, fields["limit"].positive())), fields["key"].string()
	c.Skip = fields["on_conflict"].oneOf("queue", "skip") == "skip"
	return c
}
