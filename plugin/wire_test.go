package plugin

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"
)

// These are the messages of protocol version 2, as a tier that was built for it has them. They are never edited.
type (
	frozenFile = struct {
		Path string
		Data []byte
	}
	frozenProblem = struct {
		File      string
		Line      int
		Text, Fix string
	}
	frozenError = struct {
		Code, Message string
		Problems      []frozenProblem
		Crashed       bool
	}
	frozenConfig = struct {
		AppDir, ScratchDir, Runtime, Mode string
		Hidden, Preload, ReadPaths        []string
		Pool, MemoryMB                    int
		Confine                           bool
		Env                               map[string]string
	}
	frozenInfo = struct {
		Runtime, RuntimeVersion, Mode string
		Sandboxed                     bool
		SandboxGaps, Warnings, Watch  []string
	}
	frozenProgram = struct {
		ID, Entry, Debug  string
		Files, Project    []frozenFile
		Parity, Inventory bool
	}
	frozenLoaded = struct {
		Problems        []frozenProblem
		Watch, Loosened []string
		Packages        []struct{ Name, Version string }
		Project         []frozenFile
		Debugs          bool
	}
	frozenCall = struct {
		ProgramID, Kind, Op string
		Input, Context      []byte
		Background, Durable bool
		MaxMessageBytes     int
	}
	frozenCallback = struct {
		ID      uint64
		Name    string
		Data    []byte
		Waiting bool
	}
	frozenRequest[T any] = struct {
		ID       uint64
		Deadline time.Time
		Args     T
	}
	frozenReply[T any] = struct {
		Value T
		Err   *frozenError
	}
)

// These have the optional fields for streams. They are never edited either.
type (
	frozenStreamsRequest = struct {
		ID      uint64
		Args    frozenCall
		Streams bool
	}
	frozenStreamsCallback = struct {
		ID, CallID uint64
		Name       string
		Data       []byte
	}
)

// fill sets every field to something other than zero, because gob does not send zero values.
func fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[time.Time]() {
			v.Set(reflect.ValueOf(time.Unix(1, 0).UTC()))
			return
		}
		for i := range v.NumField() {
			fill(v.Field(i))
		}
	default:
		other := map[reflect.Kind]any{reflect.Bool: true, reflect.String: "text", reflect.Map: map[string]string{"a": "b"}}
		v.Set(reflect.ValueOf(cmp.Or(other[v.Kind()], any(7))).Convert(v.Type()))
	}
}

func TestTheWireIsAsPromised(t *testing.T) {
	got := fmt.Sprint(handshake, " ", pluginName, " ", callbacksEnv)
	if got != "{2 TIERHOST_PLUGIN tier} tier TIERHOST_CALLBACKS_FD" {
		t.Errorf("the handshake is %s", got)
	}
	tier, host := reflect.ValueOf(new(tierServer)), reflect.ValueOf(new(hostServer))
	for _, c := range []struct {
		server  reflect.Value
		method  string
		in, out any
	}{
		{tier, "Start", frozenRequest[frozenConfig]{}, frozenReply[frozenInfo]{}},
		{tier, "Load", frozenRequest[frozenProgram]{}, frozenReply[frozenLoaded]{}},
		{tier, "Unload", frozenRequest[string]{}, frozenReply[bool]{}},
		{tier, "Run", frozenRequest[frozenCall]{}, frozenReply[struct{ Value []byte }]{}},
		{tier, "Cancel", uint64(0), false},
		{host, "Call", frozenCallback{}, frozenReply[[]byte]{}},
		{host, "Log", frozenCallback{}, false},
		{host, "Waiting", frozenCallback{}, false},
		{tier, "Run", frozenStreamsRequest{}, frozenReply[struct{ Value []byte }]{}},
		{tier, "Piece", frozenStreamsCallback{}, frozenReply[bool]{}},
		{host, "Call", frozenStreamsCallback{}, frozenReply[[]byte]{}},
		{host, "Stream", frozenStreamsCallback{}, frozenReply[[]byte]{}},
		{host, "CancelCall", uint64(0), false},
	} {
		for i, frozen := range []any{c.in, c.out} {
			// The frozen message must survive a round trip through the current type.
			sent, back := reflect.New(reflect.TypeOf(frozen)), reflect.New(reflect.TypeOf(frozen))
			today := reflect.New(c.server.MethodByName(c.method).Type().In(i))
			fill(sent.Elem())
			for _, hop := range [][2]reflect.Value{{sent, today}, {today, back}} {
				var wire bytes.Buffer
				err := errors.Join(gob.NewEncoder(&wire).EncodeValue(hop[0]), gob.NewDecoder(&wire).DecodeValue(hop[1]))
				if err != nil {
					t.Fatalf("%s: %v", c.method, err)
				}
			}
			if !reflect.DeepEqual(sent.Interface(), back.Interface()) {
				t.Errorf("%s: %+v came back as %+v", c.method, sent, back)
			}
		}
	}
}
