package database

import (
	"context"
	"errors"
	"os"

	"github.com/fsnotify/fsnotify"
)

// changesFile, in the data directory, is how other processes wake the one host of a SQLite database:
// they write to it, and the host watches it. Its contents mean nothing.
const changesFile = "changes"

func (s *sqlite) publish([]Change) error {
	if s.listening.Load() {
		return nil // This process is the host.
	}
	file, err := os.OpenFile(s.changesPath, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString("\n")
	return errors.Join(err, file.Close())
}

type sqliteListener struct {
	watcher *fsnotify.Watcher
	stopped chan struct{}
}

func (s *sqlite) listen(_ context.Context, changed func(Change), health func(error)) (Listener, error) {
	s.reportTo(health)
	if err := os.WriteFile(s.changesPath, nil, 0o600); err != nil {
		return nil, err
	}
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	if err := watcher.Add(s.changesPath); err != nil {
		return nil, errors.Join(err, watcher.Close())
	}
	s.listening.Store(true)
	l := &sqliteListener{watcher: watcher, stopped: make(chan struct{})}
	go func() {
		defer close(l.stopped)
		for open := true; open; changed(Change{}) {
			select {
			case _, open = <-watcher.Events:
			case _, open = <-watcher.Errors:
			}
		}
	}()
	return l, nil
}

// SetServing does nothing, since the lock on the data directory shows its host.
func (*sqliteListener) SetServing(string, bool) {}

func (l *sqliteListener) Close() error {
	err := l.watcher.Close()
	<-l.stopped
	return err
}
