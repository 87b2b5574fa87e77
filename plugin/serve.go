package plugin

import (
	"errors"
	"net"
	"net/rpc"
	"os"
	"strconv"
	"syscall"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"

	"github.com/tierhost/tierhost/plugin/internal/socket"
)

// stderr is the process's own, which go-plugin replaces with a pipe once it serves.
var stderr = os.Stderr

// Logger makes a logger for a tier. Its lines end up in the host's log, and in
// the report of a crash. Never give it what an op printed.
func Logger() hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Output: stderr, Level: hclog.Info, DisableTime: true})
}

// Serve answers a host's requests with tier, and returns when the host says to
// stop. Call it from main. If the host dies, the process and all that it started end at once.
func Serve(tier Tier) {
	server := &tierServer{tier: tier}
	// Without a host, go-plugin says that this is a plugin, and exits.
	if fd, err := strconv.Atoi(os.Getenv(callbacksEnv)); err == nil {
		inherited := os.NewFile(uintptr(fd), "callbacks")
		conn, err := net.FileConn(inherited)
		if err := errors.Join(err, inherited.Close()); err != nil {
			Logger().Error("cannot reach the host", "error", err)
			return
		}
		server.callbacks.client = rpc.NewClient(hostConn{socket.Direct(conn.(*net.UnixConn))})
	}
	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: handshake,
		Plugins:         goplugin.PluginSet{pluginName: tierPlugin{server: server}},
		Logger:          Logger(),
	})
}

// hostConn is the callback connection. Only the host holds its other end, so it closes when the host dies.
type hostConn struct{ net.Conn }

// Read kills the tier's process group (pid 0) once the host is gone. The host started the tier in a group of its own.
func (c hostConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil {
		_ = syscall.Kill(0, syscall.SIGKILL)
	}
	return n, err
}
