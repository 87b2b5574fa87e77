package worker

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"sync"

	"github.com/tierhost/tierhost/plugin/internal/socket"
)

// A frame is one line: a verb, a space and a payload. The tier never parses an
// op's values, so it cannot change them.
const (
	verbReady  = "ready"  // Worker: it waits for its call.
	verbRun    = "run"    // Tier: the call.
	verbCall   = "call"   // Worker: a synchronous host call; the payload is a name, a space and the arguments.
	verbResult = "result" // Either side: the answer to run or to call.
	verbError  = "error"  // Either side: a failure in place of ready or of result.

	verbFlushing = "flushing" // Worker: it will print more after its result or error.
	verbFlushed  = "flushed"  // Worker: it has done so.

	// The payload of each of these starts with the id of a call, which the worker chooses.
	verbStart  = "start"  // Worker: a host call with one answer. The rest is as for call.
	verbStream = "stream" // Worker: a host call whose answer may come in pieces. The rest is as for call.
	verbAck    = "ack"    // Worker: the op has taken one piece.
	verbCancel = "cancel" // Worker: cancel the call. It still ends with done or fail.
	verbPiece  = "piece"  // Tier: one piece of the answer.
	verbDone   = "done"   // Tier: the final answer.
	verbFail   = "fail"   // Tier: an error in place of the final answer.

	maxVerbBytes    = 16
	maxControlBytes = 1 << 20 // The limit for a frame that holds none of the op's values.
)

var (
	errGarbage     = errors.New("not a frame")
	errTooLong     = errors.New("frame too long")
	errUndelivered = errors.New("the worker is gone")
)

// channel is the tier's end of a worker's descriptor 3.
type channel struct {
	*net.UnixConn
	reader  *bufio.Reader
	writer  io.Writer
	writing *sync.Mutex // Held while an answer to a host call is written.
}

func newChannel() (channel, *os.File, error) {
	conn, theirs, err := socket.Pair()
	if err != nil {
		return channel{}, nil, err
	}
	direct := socket.Direct(conn)
	return channel{conn, bufio.NewReader(direct), direct, new(sync.Mutex)}, theirs, nil
}

func (c channel) send(verb string, payload ...[]byte) error {
	frame := append([]byte(verb), ' ')
	for _, part := range payload {
		frame = append(frame, part...)
	}
	n, err := c.writer.Write(append(frame, '\n'))
	if n == 0 && err != nil {
		return errUndelivered
	}
	return err
}

// receive reads the next frame. With errTooLong it returns the start of the
// payload, and has skipped the rest.
func (c channel) receive(limit int) (verb string, payload []byte, err error) {
	if verb, err = c.receiveVerb(); err != nil {
		return verb, nil, err
	}
	for {
		chunk, err := c.reader.ReadSlice('\n')
		if len(payload) <= limit+1 {
			payload = append(payload, chunk...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case err != nil:
			return verb, nil, err
		case len(payload) > limit+1:
			return verb, payload, errTooLong
		default:
			return verb, payload[:len(payload)-1], nil
		}
	}
}

// receiveVerb notices garbage at its first byte, not at a line end that may never come.
func (c channel) receiveVerb() (string, error) {
	verb := make([]byte, 0, maxVerbBytes)
	for {
		b, err := c.reader.ReadByte()
		switch {
		case err != nil:
			return "", err
		case b == ' ':
			return string(verb), nil
		case b < 'a' || b > 'z' || len(verb) == maxVerbBytes:
			return string(append(verb, b)), errGarbage
		}
		verb = append(verb, b)
	}
}
