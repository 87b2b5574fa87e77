package watch

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	changes  = unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_DELETE_SELF | unix.IN_MOVE_SELF
	zfsMagic = 0x2fc12fc1
)

// localFileSystems are those on which every change passes through this kernel.
var localFileSystems = []int64{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, zfsMagic}

// A gate tells whether anything has happened in some folders. The kernel queues an
// event before the change returns, so asking for them, unlike waiting, misses none.
type gate struct {
	events *os.File // Its finalizer closes it, if the set is dropped unchanged.
	fd     int
}

func openGate() *gate {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	return &gate{os.NewFile(uintptr(fd), "inotify"), fd}
}

// canCover reports whether a file changes only through its folder, unlike one that has another name or is mounted from elsewhere.
func (*gate) canCover(path string) bool {
	var stat unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_TYPE|unix.STATX_NLINK, &stat) == nil &&
		stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Nlink == 1 && stat.Attributes&unix.STATX_ATTR_MOUNT_ROOT == 0
}

// add reports whether it now covers a folder.
func (g *gate) add(dir string) bool {
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) != nil || !slices.Contains(localFileSystems, fs.Type) {
		return false
	}
	_, err := unix.InotifyAddWatch(g.fd, dir, changes)
	return err == nil
}

// stirred reports whether anything has happened since it was last asked.
func (g *gate) stirred() (happened bool) {
	var events [4096]byte
	for {
		if _, err := unix.Read(g.fd, events[:]); err != nil {
			return happened || !errors.Is(err, unix.EAGAIN)
		}
		happened = true
	}
}

// close does not wait, as the kernel takes milliseconds over it.
func (g *gate) close() { go g.events.Close() }
