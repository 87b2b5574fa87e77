package database

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// publishInterval is the least time between two messages to other processes.
	publishInterval = 10 * time.Millisecond
	// maxTopics is how many topics a transaction names. With more, it announces AnyTopic.
	maxTopics = 512
)

// A Topic names a kind of data. The package that stores the data defines it.
type Topic string

// AnyTopic stands for all topics.
const AnyTopic Topic = ""

// A Change says that some of an app's data has changed. The zero Change says that anything may have.
//
// Changes are only a reason to look at the data. One from another process is lost if that process
// dies right after its commit, so a reader must also look from time to time.
type Change struct {
	App   string
	Topic Topic
}

// Announce has a change of a topic announced once the transaction has committed.
func (t Tx) Announce(topic Topic) {
	switch {
	case t.state == nil || t.state.topics[AnyTopic]:
	case t.state.topics == nil:
		t.state.topics = map[Topic]bool{topic: true}
	case len(t.state.topics) == maxTopics:
		t.state.topics = map[Topic]bool{AnyTopic: true}
	default:
		t.state.topics[topic] = true
	}
}

// OnChange sets the function that receives the changes of all apps: those that this process commits
// and, after [DB.Listen], those of other processes. It must not block. Call OnChange before any write.
func (db *DB) OnChange(receive func(Change)) { db.announcer.receive = receive }

// A Listener receives changes from other processes, and shows them that this one is a host.
type Listener interface {
	// SetServing says whether this process serves an app. See [DB.HasHosts].
	SetServing(app string, serving bool)
	Close() error
}

// Listen starts to receive other processes' changes. It calls health with an error when the database
// stops answering, and with nil when it answers again. In between, statements fail immediately.
// The context bounds only the start.
func (db *DB) Listen(ctx context.Context, health func(error)) (Listener, error) {
	return db.listen(ctx, db.announcer.deliver, health)
}

// An announcer delivers changes within the process immediately, and to other processes in batches.
// It sends them after their commit: a NOTIFY inside a transaction would make commits wait for each other.
type announcer struct {
	receive func(Change)

	mu      sync.Mutex
	pending map[Change]bool
	done    chan struct{} // Not nil while the publishing goroutine runs, which closes it.
}

func (a *announcer) deliver(change Change) {
	if a.receive != nil {
		a.receive(change)
	}
}

func (db *DB) announce(topics map[Topic]bool) {
	a := &db.announcer
	for topic := range topics {
		change := Change{App: db.app, Topic: topic}
		a.deliver(change)

		a.mu.Lock()
		if a.done == nil {
			a.pending, a.done = map[Change]bool{}, make(chan struct{})
			go a.publishPending(db.publish)
		}
		a.pending[change] = true
		a.mu.Unlock()
	}
}

func (a *announcer) publishPending(publish func([]Change) error) {
	for {
		a.mu.Lock()
		batch := slices.Collect(maps.Keys(a.pending))
		clear(a.pending)
		if len(batch) == 0 {
			close(a.done)
			a.done = nil
			a.mu.Unlock()
			return
		}
		a.mu.Unlock()
		_ = publish(batch) // Readers also look periodically, and after an outage.
		time.Sleep(publishInterval)
	}
}

// flush waits until the pending changes have been sent.
func (a *announcer) flush() {
	a.mu.Lock()
	done := a.done
	a.mu.Unlock()
	if done != nil {
		<-done
	}
}
