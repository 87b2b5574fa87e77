package worker

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/tierhost/tierhost/plugin"
)

// silentHost never answers.
type silentHost struct{ plugin.NoHost }

func (silentHost) Call(ctx context.Context, _ string, _ []byte) ([]byte, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

// relayFrames plays a worker that writes frames and never reads. It returns the run's result or failure.
func relayFrames(t *testing.T, frames string) string {
	channel, workerEnd, err := newChannel()
	if err != nil {
		t.Fatal(err)
	}
	defer workerEnd.Close()
	defer channel.Close()
	go func() { _, _ = workerEnd.WriteString(frames) }() // It fails if the run ends first.
	value, failure, err := relayCalls(t.Context(), channel, silentHost{}, plugin.Call{MaxMessageBytes: maxControlBytes})
	if err != nil {
		t.Fatal(err)
	}
	if failure != nil {
		return failure.Message
	}
	return string(value)
}

func TestMalformedCallFramesEndTheRun(t *testing.T) {
	for _, frames := range []string{
		"start call {}", "start 0 call {}", "stream 01 call {}", "stream 1 Call {}", "stream 1", "ack ", "cancel x",
		"ack 1 2", "piece 1 null", "start 1 call {}\nstream 1 call {}",
	} {
		if got := relayFrames(t, frames+"\nresult 1\n"); !strings.Contains(got, "garbage") {
			t.Errorf("%q gave %s", frames, got)
		}
	}
}

func TestStrayAcksAndCancelsAreIgnored(t *testing.T) {
	if got := relayFrames(t, "ack 5\ncancel 5\nstream 1 call {}\nack 1\ncancel 1\ncancel 1\nresult 1\n"); got != "1" {
		t.Errorf("got %s", got)
	}
}

func TestAWorkerThatNeverReadsCannotPileUpCalls(t *testing.T) {
	var frames strings.Builder
	for id := range 10 * maxOpenCalls {
		fmt.Fprintf(&frames, "start %d call {}\n", id+1)
	}
	if got := relayFrames(t, frames.String()+"result 1\n"); got != errTooManyOpen.Error() {
		t.Errorf("got %s", got)
	}
}
