package plugin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/rpc"
	"testing"
	"testing/synctest"
)

// hostFunc is a Host that has only Call.
type hostFunc struct {
	NoHost
	call func(ctx context.Context, name string) ([]byte, error)
}

func (h hostFunc) Call(ctx context.Context, name string, _ []byte) ([]byte, error) {
	return h.call(ctx, name)
}

// connect serves callbacks with server, and returns the tier's end of the connection.
func connect(t *testing.T, server any) *callbackClient {
	hostEnd, tierEnd := net.Pipe()
	rpcServer := rpc.NewServer()
	if err := rpcServer.RegisterName("Plugin", server); err != nil {
		t.Fatal(err)
	}
	go rpcServer.ServeConn(hostEnd)
	client := rpc.NewClient(tierEnd)
	t.Cleanup(func() { _ = client.Close() })
	return &callbackClient{client: client}
}

func TestARunEndsAfterItsCallbacksAndRefusesLateOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var server hostServer
		stored, ended := make(chan struct{}), make(chan struct{})
		endRun := server.beginRun(t.Context(), 1, hostFunc{call: func(ctx context.Context, name string) ([]byte, error) {
			if name == "late" {
				t.Error("a callback reached the host after the run had ended")
			}
			<-ctx.Done()
			<-stored
			return nil, nil
		}}, nil)
		host := connect(t, &server).hostFor(1, true)
		go func() { _, _ = host.Call(t.Context(), "write", nil) }()
		synctest.Wait()
		go func() {
			endRun()
			close(ended)
		}()
		synctest.Wait()

		if _, err := host.Call(t.Context(), "late", nil); err == nil || AsError(err).Code != CodeForbidden {
			t.Errorf("a late callback gave %v", err)
		}
		select {
		case <-ended:
			t.Error("the run ended while its callback was running")
		default:
		}
		close(stored)
		<-ended
	})
}

// serialHost has the callbacks of a host that does not set Streams in its requests.
type serialHost struct {
	arrived chan string
	release chan struct{}
}

func (h serialHost) Call(in frozenCallback, out *frozenReply[[]byte]) error {
	h.arrived <- in.Name
	<-h.release
	out.Value = fmt.Appendf(nil, "%q", in.Name)
	return nil
}

func TestAHostWithoutStreamsGetsPlainCallsOneAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := serialHost{make(chan string, 2), make(chan struct{})}
		host := connect(t, server).hostFor(1, false)
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			<-server.arrived
			cancel()
		}()
		if _, err := host.Call(ctx, "first", nil); !errors.Is(err, context.Canceled) {
			t.Errorf("the cancelled call gave %v", err)
		}

		answered := make(chan string)
		go func() {
			answer, err := host.(Streamer).Stream(t.Context(), "second", nil, nil)
			answered <- fmt.Sprintf("%s %v", answer, err)
		}()
		synctest.Wait()
		if len(server.arrived) > 0 {
			t.Error("the second call reached the host while the first was running there")
		}
		close(server.release)
		if got := <-answered; got != `"second" <nil>` {
			t.Errorf("the stream gave %s", got)
		}
	})
}
