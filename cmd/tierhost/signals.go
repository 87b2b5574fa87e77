package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// echoWindow is how long after a signal others are taken for the same one,
// passed on again by make, npm or a wrapper script.
const echoWindow = time.Second

// watchSignals returns contexts that end at the first request to stop and at the
// second. No signal ends the process itself, so it always gets to clear up.
func watchSignals() (stop, hurry context.Context) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // As it is under nohup.
		signal.Notify(signals, syscall.SIGHUP)
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	stop, stopNow := context.WithCancel(context.Background())
	hurry, hurryNow := context.WithCancel(context.Background())
	go func() {
		<-signals
		stopNow()
		for first := time.Now(); time.Since(first) < echoWindow; {
			<-signals
		}
		hurryNow()
	}()
	return stop, hurry
}
