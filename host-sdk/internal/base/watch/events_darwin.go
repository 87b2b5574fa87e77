package watch

// On macOS this package uses no events: a Set checks every stamp, and a Watcher polls.
//
// fsnotify uses kqueue there, which opens every entry of each watched folder. That would take thousands of
// descriptors for an app's packages, and open unrelated files wherever a path does not exist yet. FSEvents has
// neither problem, but needs cgo.

type gate struct{}

func (*gate) canCover(string) bool { return false }
func (*gate) add(string) bool      { return false }
func (*gate) hadEvents() bool      { return true }
func (*gate) close()               {}

type subscription struct{}

func newSubscription(func()) *subscription { return &subscription{} }

func (*subscription) update([]*Set) (complete bool) { return false }
