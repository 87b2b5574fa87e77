package worker

import "github.com/tierhost/tierhost/plugin"

// A folderWatch is never made on macOS, which tells of changes too late to rely on.
type folderWatch struct{}

func watchFolder(string, []plugin.File) *folderWatch { return nil }

func (*folderWatch) look() (opened map[string]bool, changed bool) { return nil, true }

func (*folderWatch) close() {}
