package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// repeatWindow is how long after the first signal others are ignored, because make, npm or a wrapper script may
// forward the same one again.
const repeatWindow = time.Second

// watchSignals returns contexts that end at the first and at the second request to stop. From then on no signal
// kills the process, so it can always clean up.
func watchSignals() (stop, force context.Context) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // It is ignored under nohup.
		signal.Notify(signals, syscall.SIGHUP)
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	stop, stopNow := context.WithCancel(context.Background())
	force, forceNow := context.WithCancel(context.Background())
	go func() {
		<-signals
		stopNow()
		for first := time.Now(); time.Since(first) < repeatWindow; {
			<-signals
		}
		forceNow()
	}()
	return stop, force
}
