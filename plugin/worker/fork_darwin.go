package worker

// CanFork reports whether a [Plan] may ask for a fork server. On macOS a forked
// child cannot confine itself further than its parent.
const CanFork = false

func newForker(p *program, ahead string) starter { return spawner{p, ahead} }

func (w *worker) rewind() error { return failed }
