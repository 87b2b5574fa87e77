// Package faultlog logs the failures of work that repeats, without repeating itself.
package faultlog

import "github.com/hashicorp/go-hclog"

// A Log reports on one kind of work. It is for use by one goroutine.
type Log struct {
	Logger  hclog.Logger
	Message string
	last    string
}

// Report takes the result of each round, and logs an error unless the round before had the same one.
func (l *Log) Report(err error) {
	switch {
	case err == nil:
		l.last = ""
	case err.Error() != l.last:
		l.last = err.Error()
		l.Logger.Error(l.Message, "error", err)
	}
}
