package sandbox

import (
	"encoding/binary"
	"math"
	"runtime"
	"sync"
	"unsafe"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data, on a little-endian machine.
const (
	offsetNumber = 0
	offsetArch   = 4
	offsetArgs   = 16
)

// A rule decides a system call when all of its conditions hold.
type rule struct {
	name       string
	conditions []condition
	action     uint32
}

// A condition compares some bits of one half of an argument.
type condition struct{ offset, mask, value uint32 }

func masked(arg int, mask, value uint32) condition {
	return condition{uint32(offsetArgs + 8*arg), mask, value}
}

func is(arg int, value uint32) condition { return masked(arg, math.MaxUint32, value) }

func highIs(arg int, value uint32) condition {
	high := is(arg, value)
	high.offset += 4
	return high
}

var hasSeccomp = sync.OnceValue(func() bool {
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return false
	}
	action := uint32(unix.SECCOMP_RET_ERRNO)
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_GET_ACTION_AVAIL, 0, uintptr(unsafe.Pointer(&action)))
	return errno == 0
})

// assemble turns rules into a filter. go-seccomp-bpf supplies only the numbers:
// after a condition fails, its own assembler compares the argument, not the
// call's number, with the rules that follow.
func assemble(rules []rule, otherwise uint32) ([]byte, error) {
	machine, err := arch.GetInfo("")
	if err != nil {
		return nil, err
	}
	loadNumber := bpf.LoadAbsolute{Off: offsetNumber, Size: 4}
	program := []bpf.Instruction{
		bpf.LoadAbsolute{Off: offsetArch, Size: 4},
		bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(machine.ID), SkipTrue: 1},
		bpf.RetConstant{Val: unix.SECCOMP_RET_KILL_PROCESS},
		loadNumber,
	}
	for _, rule := range rules {
		number, exists := machine.SyscallNames[rule.name]
		if !exists {
			continue
		}
		var body []bpf.Instruction
		for i, c := range rule.conditions {
			toNextRule := uint8(3*(len(rule.conditions)-1-i) + 1)
			body = append(body,
				bpf.LoadAbsolute{Off: c.offset, Size: 4},
				bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: c.mask},
				bpf.JumpIf{Cond: bpf.JumpEqual, Val: c.value, SkipFalse: toNextRule})
		}
		body = append(body, bpf.RetConstant{Val: rule.action})
		if len(rule.conditions) > 0 {
			body = append(body, loadNumber)
		}
		program = append(program, bpf.JumpIf{Cond: bpf.JumpEqual, Val: uint32(number), SkipFalse: uint8(len(body))})
		program = append(program, body...)
	}
	raw, err := bpf.Assemble(append(program, bpf.RetConstant{Val: otherwise}))
	if err != nil {
		return nil, err
	}
	filter := make([]byte, 0, len(raw)*unix.SizeofSockFilter)
	for _, instruction := range raw {
		filter = append(binary.NativeEndian.AppendUint16(filter, instruction.Op), instruction.Jt, instruction.Jf)
		filter = binary.NativeEndian.AppendUint32(filter, instruction.K)
	}
	return filter, nil
}

func loadFilter(filter []byte) error {
	program := unix.SockFprog{
		Len:    uint16(len(filter) / unix.SizeofSockFilter),
		Filter: (*unix.SockFilter)(unsafe.Pointer(&filter[0])),
	}
	_, _, errno := unix.RawSyscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	return nil
}
