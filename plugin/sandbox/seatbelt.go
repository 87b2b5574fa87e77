package sandbox

import (
	"fmt"
	"path/filepath"
	"strings"
)

// seatbeltBase denies everything, then allows what a process needs to start.
// Without process-fork, exec can only replace the process with the runtime itself.
const seatbeltBase = `(version 1)
(deny default)
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name "kern.hostname" "kern.version" "kern.argmax" "kern.maxfilesperproc" "kern.usrstack64" "kern.secure_kernel"))
(allow signal (target self))
(allow process-info* (target self))
(allow file-read-metadata)
(allow file-read-data (literal "/"))
(allow file-read* file-write-data (literal "/dev/null"))
`

// seatbeltArgs are the arguments of sandbox-exec that confine program. Paths go
// in as parameters, so that none can be read as part of the profile, and
// resolved, since Seatbelt knows /tmp only as /private/tmp.
func seatbeltArgs(policy Policy, program string) []string {
	var args []string
	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	if policy.Listen {
		profile.WriteString(`(allow network-bind network-inbound (local tcp "localhost:*"))` + "\n")
	}
	allow := func(operations string, paths []string) {
		for _, path := range resolve(paths) {
			name := fmt.Sprintf("PATH_%d", len(args)/2)
			args = append(args, "-D", name+"="+path)
			fmt.Fprintf(&profile, "(allow %s (subpath (param %q)))\n", operations, name)
		}
	}
	allow("process-exec file-read* file-map-executable", runtimePrograms(program))
	allow("file-read* file-map-executable", policy.Read)
	allow("file-read* file-write* file-map-executable", policy.Write)
	return append(args, "-p", profile.String())
}

// runtimePrograms lists program, and the application that a framework's
// launcher, such as Python's, hands over to.
func runtimePrograms(program string) []string {
	programs := resolve([]string{program})
	if len(programs) == 1 && strings.Contains(programs[0], ".framework/") {
		programs = append(programs, filepath.Join(programs[0], "..", "..", "Resources"))
	}
	return programs
}
