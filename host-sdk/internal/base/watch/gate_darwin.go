package watch

// There is no gate here, so every file is asked.
type gate struct{}

func openGate() *gate              { return nil }
func (*gate) canCover(string) bool { return false }
func (*gate) add(string) bool      { return false }
func (*gate) stirred() bool        { return true }
func (*gate) close()               {}
