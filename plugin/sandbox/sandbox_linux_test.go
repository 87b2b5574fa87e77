package sandbox

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestProbeTellsConfinedFromUnconfined(t *testing.T) {
	report, err := Probe(t.Context(), t.TempDir())
	if err != nil || len(report.Checks) == 0 || len(report.Gaps()) > 0 {
		t.Errorf("confined: %+v, %v", report, err)
	}
	report, err = probe(t.Context(), t.TempDir(), Policy{LimitsOnly: true})
	if err != nil || len(report.Gaps()) != len(report.Checks) {
		t.Errorf("unconfined: %+v, %v", report, err)
	}
}

// The test binary plays two more parts: a launcher that assumes some Landlock ABI, and the process that it confines.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "launch":
		runtime.LockOSThread()
		abi, _ := strconv.Atoi(os.Args[1])
		policy := Policy{Read: Readable([]string{os.Args[2]}, nil), DataBytes: 1 << 30}
		policy.ForkServer = os.Getenv("AS_SERVER") != ""
		policy.LoadsPackages = policy.ForkServer
		panic(execUnder(policy, abi, []string{os.Args[0], os.Args[2], "try"}))
	case "launch to move":
		runtime.LockOSThread()
		abi, _ := strconv.Atoi(os.Args[1])
		policy := Policy{Read: Readable(nil, nil), Write: []string{os.Args[2]}, DataBytes: 1 << 30}
		panic(execUnder(policy, abi, []string{os.Args[0], os.Args[2], "move"}))
	case "move":
		fmt.Print(unix.Rename(os.Args[1]+"/a", os.Args[1]+"/b"), ", ", unix.Rename(os.Args[1]+"/b", os.Args[1]+"/folder/b"))
	case "try":
		tryWhatRuntimesDoNotOffer(os.Args[1])
	default:
		os.Exit(m.Run())
	}
}

// tryWhatRuntimesDoNotOffer prints each raw system call that was not refused. The file may be read.
func tryWhatRuntimesDoNotOffer(file string) {
	fd, err := unix.Open(file, unix.O_RDONLY, 0)
	if err != nil {
		panic(err)
	}
	raw := func(number uintptr, args ...uintptr) error {
		args = append(args, 0, 0, 0)
		if _, _, errno := syscall.RawSyscall(number, args[0], args[1], args[2]); errno != 0 {
			return errno
		}
		return nil
	}
	second := func(_ any, err error) error { return err }
	parent := os.Getppid()
	for name, err := range map[string]error{
		"truncate":             unix.Truncate(file, 0),
		"open with O_TRUNC":    second(unix.Open(file, unix.O_RDONLY|unix.O_TRUNC, 0)),
		"openat2":              second(unix.Openat2(unix.AT_FDCWD, file, &unix.OpenHow{Flags: unix.O_TRUNC})),
		"chown":                unix.Chown(file, os.Getuid(), os.Getgid()),
		"utimes":               unix.Utimes(file, make([]unix.Timeval, 2)),
		"fsetxattr":            unix.Fsetxattr(fd, "user.a", nil, 0),
		"ioctl":                second(unix.IoctlGetInt(fd, unix.FS_IOC_GETFLAGS)),
		"a UDP socket":         second(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)),
		"a unix socket":        second(unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)),
		"a datagram pair":      second(unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)),
		"execve":               unix.Exec(os.Args[0], []string{os.Args[0], "-test.list=."}, nil),
		"kill of the group":    unix.Kill(0, 0),
		"tgkill":               unix.Tgkill(parent, parent, 0),
		"F_SETOWN":             second(unix.FcntlInt(uintptr(fd), unix.F_SETOWN, parent)),
		"pidfd_open":           second(unix.PidfdOpen(parent, 0)),
		"prlimit of another":   unix.Prlimit(parent, unix.RLIMIT_CORE, nil, &unix.Rlimit{}),
		"raising a limit":      unix.Setrlimit(unix.RLIMIT_DATA, &unix.Rlimit{Cur: 1 << 40, Max: 1 << 40}),
		"leaving the group":    unix.Setpgid(0, 0),
		"outliving the parent": unix.Prctl(unix.PR_SET_PDEATHSIG, 0, 0, 0, 0),
		"memfd_create":         second(unix.MemfdCreate("a", 0)),
		"ptrace":               raw(unix.SYS_PTRACE, unix.PTRACE_PEEKDATA, uintptr(parent)),
		"io_uring":             raw(unix.SYS_IO_URING_SETUP),
		"clone3":               raw(unix.SYS_CLONE3),
		"unshare":              unix.Unshare(0),
	} {
		if !errors.Is(err, os.ErrPermission) && !errors.Is(err, unix.ENOSYS) && !errors.Is(err, unix.ENOTTY) {
			fmt.Println(name, err)
		}
	}
	fmt.Println(unix.Fchmod(fd, 0o777), unix.Close(fd))
}

func TestSeccompClosesWhatLandlockLeavesOpen(t *testing.T) {
	for _, abi := range []int{1, landlockABI()} {
		file := filepath.Join(t.TempDir(), "readable")
		self, err := os.Executable()
		if err := errors.Join(err, os.WriteFile(file, []byte("whole"), 0o600)); err != nil {
			t.Fatal(err)
		}
		output, err := exec.Command(self, strconv.Itoa(abi), file, "launch").CombinedOutput()
		info, _ := os.Stat(file)
		if err != nil || strings.TrimSpace(string(output)) != "<nil> <nil>" || info.Size() != 5 || info.Mode() != 0o600 {
			t.Errorf("ABI %d: %v; the file has %d bytes and mode %v\n%s", abi, err, info.Size(), info.Mode(), output)
		}
	}
}

// The first Landlock does not limit signals, so seccomp must.
func TestAServerThatLoadsPackagesGetsNoMoreThanForking(t *testing.T) {
	t.Setenv("AS_SERVER", "1")
	file := filepath.Join(t.TempDir(), "readable")
	self, err := os.Executable()
	if err := errors.Join(err, os.WriteFile(file, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	if output, err := exec.Command(self, "1", file, "launch").CombinedOutput(); err != nil || string(output) != "<nil> <nil>\n" {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestOnlyTheFirstLandlockCannotMoveAFileToAnotherFolder(t *testing.T) {
	for abi := 1; abi <= min(landlockABI(), abiRefer); abi++ {
		dir := t.TempDir()
		self, err := os.Executable()
		if err := errors.Join(err, os.WriteFile(dir+"/a", nil, 0o600), os.Mkdir(dir+"/folder", 0o700)); err != nil {
			t.Fatal(err)
		}
		output, err := exec.Command(self, strconv.Itoa(abi), dir, "launch to move").CombinedOutput()
		if want := fmt.Sprint("<nil>, ", map[int]error{1: unix.EXDEV}[abi]); err != nil || string(output) != want {
			t.Errorf("ABI %d: %s, %v; want %s", abi, output, err, want)
		}
	}
}
