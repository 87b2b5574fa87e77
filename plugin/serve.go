package plugin

import (
	"io"
	"os"
	"strconv"
	"syscall"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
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
	if fd, err := strconv.Atoi(os.Getenv(lifelineEnv)); err == nil {
		syscall.CloseOnExec(fd)
		go dieWithHost(os.NewFile(uintptr(fd), "lifeline"))
	}
	goplugin.Serve(&goplugin.ServeConfig{
		HandshakeConfig: handshake,
		Plugins:         goplugin.PluginSet{pluginName: tierPlugin{tier}},
		Logger:          Logger(),
	})
}

// dieWithHost waits on a pipe that only the host holds open. The host gave the
// tier a process group of its own, which pid 0 stands for.
func dieWithHost(lifeline *os.File) {
	_, _ = io.Copy(io.Discard, lifeline)
	_ = syscall.Kill(0, syscall.SIGKILL)
}
