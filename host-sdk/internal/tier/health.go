package tier

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

const (
	busyPingInterval = time.Second
	idlePingInterval = 30 * time.Second
	pingTimeout      = 2 * time.Second
	// maxMissedPings allows one miss, which may be the host's fault: it can be suspended during a ping.
	maxMissedPings = 2

	// exitGrace is how long a tier whose connection broke has to exit by itself, so that its own status is reported.
	exitGrace = 200 * time.Millisecond
)

// health tracks whether a generation is in use, which decides how often it is pinged.
type health struct {
	users atomic.Int64
	used  chan struct{} // Holds a value if a use began since the monitor last received from it.
}

func (h *health) beginUse() {
	h.users.Add(1)
	select {
	case h.used <- struct{}{}:
	default:
	}
}

func (h *health) endUse() { h.users.Add(-1) }

// monitor kills a tier that stops answering. It pings an idle tier rarely, but immediately when a call needs it.
func (g *generation) monitor() {
	lastPing := time.Now()
	for missed := 0; missed < maxMissedPings; {
		if missed == 0 && g.health.users.Load() == 0 {
			select {
			case <-g.process.Exited():
				return
			case <-g.health.used:
			case <-time.After(idlePingInterval):
			}
		}
		select {
		case <-g.process.Exited():
			return
		case <-time.After(busyPingInterval - time.Since(lastPing)):
		}
		lastPing = time.Now()
		if g.ping() == nil {
			missed = 0
		} else {
			missed++
		}
	}
	g.kill("stopped answering and was killed")
}

func (g *generation) ping() error {
	ctx, cancel := context.WithTimeout(context.Background(), pingTimeout)
	defer cancel()
	return g.process.Ping(ctx)
}

func (g *generation) kill(reason string) {
	if !g.exited() {
		g.killReason.CompareAndSwap(nil, reason)
		g.process.Kill()
	}
}

func (g *generation) exited() bool { return isClosed(g.process.Exited()) }

// describeExit says how the process ended. Call it only after the process has exited or its connection has broken.
func (g *generation) describeExit() error {
	var pending []string
	g.running.Range(func(_, op any) bool {
		pending = append(pending, op.(string))
		return true
	})
	slices.Sort(pending)
	select {
	case <-g.process.Exited():
	case <-time.After(exitGrace):
		g.kill("lost its connection and was killed")
	}
	reason, killed := g.killReason.Load().(string)
	if !killed {
		reason = "died"
	}
	calls := "no calls pending"
	if len(pending) > 0 {
		calls = fmt.Sprintf("calls pending: %d (%s)", len(pending), strings.Join(slices.Compact(pending), ", "))
	}
	return g.output.appendTo(fmt.Errorf("generation %d of the %s tier (pid %d) %s (%s), with %s",
		g.number, g.name, g.process.PID(), reason, g.process.ExitStatus(), calls))
}
