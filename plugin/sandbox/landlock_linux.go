package sandbox

import (
	"errors"
	"fmt"
	"os"
	"sync"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// The first Landlock ABI that has each feature.
const (
	abiRefer    = 2
	abiTruncate = 3
	abiScopes   = 6
)

// Execution is left to seccomp, which refuses it outright.
const (
	accessRead  = ll.AccessFSReadFile | ll.AccessFSReadDir
	accessWrite = ll.AccessFSWriteFile | ll.AccessFSRemoveDir | ll.AccessFSRemoveFile | ll.AccessFSMakeDir |
		ll.AccessFSMakeReg | ll.AccessFSMakeSym | ll.AccessFSRefer | ll.AccessFSTruncate
	accessNever = ll.AccessFSMakeChar | ll.AccessFSMakeBlock | ll.AccessFSMakeSock | ll.AccessFSMakeFifo
	// accessOfFiles are the rights that apply to a path that is not a folder.
	accessOfFiles = ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate
)

// landlockABI is 0 on a kernel without Landlock.
var landlockABI = sync.OnceValue(func() int {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return abi
})

func ruleset(policy Policy, abi int) (*os.File, error) {
	attr := ll.RulesetAttr{HandledAccessFS: accessRead | accessWrite | accessNever}
	if abi < abiRefer {
		attr.HandledAccessFS &^= ll.AccessFSRefer
	}
	if abi < abiTruncate {
		attr.HandledAccessFS &^= ll.AccessFSTruncate
	}
	if abi >= abiScopes {
		attr.Scoped = ll.ScopeAbstractUnixSocket | ll.ScopeSignal
	}
	fd, err := ll.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return nil, fmt.Errorf("creating a Landlock ruleset: %w", err)
	}
	file := os.NewFile(uintptr(fd), "landlock ruleset")

	for access, paths := range map[uint64][]string{
		accessRead:               policy.Read,
		accessRead | accessWrite: append([]string{os.DevNull}, policy.Write...),
	} {
		for _, path := range paths {
			if err := allow(fd, path, access&attr.HandledAccessFS); err != nil {
				return nil, errors.Join(fmt.Errorf("allowing %s: %w", path, err), file.Close())
			}
		}
	}
	return file, nil
}

func allow(ruleset int, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES) {
		return nil // It has gone since it was listed, so there is nothing to allow.
	}
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		access &= accessOfFiles
	}
	return ll.LandlockAddPathBeneathRule(ruleset, &ll.PathBeneathAttr{ParentFd: fd, AllowedAccess: access}, 0)
}

func restrictSelf(ruleset *os.File) error {
	return ll.LandlockRestrictSelf(int(ruleset.Fd()), 0)
}
