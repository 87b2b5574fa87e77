package door

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/coder/websocket"

	"github.com/tierhost/tierhost/host-sdk/internal/app"
	"github.com/tierhost/tierhost/host-sdk/internal/base/errcode"
	"github.com/tierhost/tierhost/host-sdk/internal/base/jsonobject"
	"github.com/tierhost/tierhost/host-sdk/internal/service/live"
	"github.com/tierhost/tierhost/host-sdk/internal/transport/httpx"
	"github.com/tierhost/tierhost/plugin"
	"github.com/tierhost/tierhost/records/canon"
)

// client.js has all its watches on one WebSocket, because a browser makes only six HTTP/1.1 connections to a host.
// A WebSocket cannot have headers of its own. So the client first POSTs for a ticket, under the door's usual rules,
// and then offers that as a second protocol.
//
// Each message begins with the number of a watch. The client follows it with a space and {"op", "input"} to start
// the watch, or with nothing to stop it. The host follows it with a space and {"result"} or {"error"}.
// With "refused" beside the error, the host has not kept the watch. An empty message is a heartbeat.
const (
	livePath        = ownPrefix + "live"
	socketProtocol  = "tierhost"
	maxMessageBytes = 256 << 10
)

func (d *door) issueTicket(w http.ResponseWriter, r *http.Request, member string) error {
	ticket, err := d.service.LiveTicket(r.Context(), member)
	if err != nil {
		return err
	}
	return httpx.WriteJSON(w, http.StatusOK, map[string]string{"ticket": ticket})
}

func (d *door) serveSocket(w http.ResponseWriter, r *http.Request, state *app.State) error {
	if err := d.checkHostAndOrigin(r, state); err != nil {
		return err
	}
	_, ticket, _ := strings.Cut(strings.Join(r.Header.Values("Sec-WebSocket-Protocol"), ","), ",")
	feed, err := d.service.OpenFeed(strings.TrimSpace(ticket))
	if err != nil {
		return err
	}
	defer feed.Close()
	// The origin has been checked, by wider rules than the library's.
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{socketProtocol}, InsecureSkipVerify: true})
	if err != nil {
		return nil //nolint:nilerr // Accept has answered.
	}
	defer func() { _ = socket.CloseNow() }()
	socket.SetReadLimit(-1) // takeMessage bounds what it keeps.

	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	send := func(watch int64, body []byte) error {
		ctx, cancel := context.WithTimeout(ctx, httpx.TransferTimeout)
		defer cancel()
		if body != nil {
			body = fmt.Appendf(nil, "%d %s", watch, body)
		}
		defer httpx.BeginStream(r) // The first result is a call like any other.
		return socket.Write(ctx, websocket.MessageText, body)
	}
	go func() {
		defer cancel()
		for err := error(nil); err == nil; {
			err = d.takeMessage(ctx, socket, feed, send)
		}
	}()
	d.relay(ctx, feed, send)
	return nil
}

// takeMessage starts or stops one watch. A refusal goes to that watch; an error ends the connection.
func (d *door) takeMessage(
	ctx context.Context, socket *websocket.Conn, feed *live.Feed, send func(watch int64, body []byte) error,
) error {
	_, reader, err := socket.Reader(ctx)
	if err != nil {
		return err
	}
	message, err := io.ReadAll(io.LimitReader(reader, maxMessageBytes))
	if err != nil {
		return err
	}
	var excess int64
	if len(message) == maxMessageBytes {
		if excess, err = io.Copy(io.Discard, reader); err != nil {
			return err
		}
	}
	number, request, _ := bytes.Cut(message, []byte(" "))
	watch, err := strconv.ParseInt(string(number), 10, 64)
	switch {
	case err != nil:
		return err
	case len(request) == 0:
		feed.Stop(watch)
	case excess > 0:
		err = plugin.Errorf(plugin.CodePayloadTooLarge, "the input of a watch is over %d bytes; send less", maxMessageBytes)
	default:
		err = d.startWatch(feed, watch, request)
	}
	if err != nil {
		body := httpx.EncodeError(plugin.AsError(err))
		return send(watch, append([]byte(`{"refused":true,`), body[1:]...))
	}
	return nil
}

func (d *door) startWatch(feed *live.Feed, watch int64, text []byte) error {
	state := d.service.CurrentState()
	text, err := canon.Normalize(text, state.Settings.Limits.JSONDepth+1)
	if err != nil {
		return errcode.BadRequest("the watch is refused as JSON: %v", err)
	}
	request := jsonobject.Object(text)
	op, err := request.String("op")
	if err != nil {
		return err
	}
	return feed.Watch(state, watch, op, request.Value("input"))
}
